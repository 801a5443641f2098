"""The sub-commands of `turncue study`."""
