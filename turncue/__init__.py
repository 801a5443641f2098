"""Conversation sensing on the edge."""
