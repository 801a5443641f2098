"""Files to streams and labels."""
