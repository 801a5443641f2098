"""What evaluations and studies found, laid out for reading."""
