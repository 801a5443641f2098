"""Other makers' devices, one to a file. docs/devices.md says how to set each up."""
