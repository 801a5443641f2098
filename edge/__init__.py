"""The pipeline, and what runs it: links, MQTT and replay."""
