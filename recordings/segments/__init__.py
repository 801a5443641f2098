"""The hub's own recordings: a folder of MCAP segments. docs/recording.md specifies the format."""
