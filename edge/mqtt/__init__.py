"""Events and status over MQTT."""
