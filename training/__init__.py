"""Labels, recipes, evaluation and reports."""
