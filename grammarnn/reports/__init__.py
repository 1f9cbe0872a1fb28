"""HTML reports and their figures, made from the JSON of a kept run."""
