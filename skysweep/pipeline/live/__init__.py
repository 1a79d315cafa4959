"""Shares the packet log among ingest actors, live video first. Start at `consumer.Consumer`."""
