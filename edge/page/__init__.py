"""The status page and /metrics. Until somebody looks, it only keeps the last few seconds."""
