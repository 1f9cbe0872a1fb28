"""What stands beside a Bayes factor: predictions and their checks, rivals, held-out figures."""
