"""The source papers' experiments, on any corpus."""
