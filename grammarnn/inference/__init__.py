"""Search and estimators of the evidence."""
