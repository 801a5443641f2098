"""A run to a checked int8 model."""
