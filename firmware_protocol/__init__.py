"""Bytes to samples and back, with no I/O."""
