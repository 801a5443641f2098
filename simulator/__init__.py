"""Virtual badges on real links, playing files or generated conversations."""
