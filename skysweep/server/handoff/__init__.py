"""Tells TAK servers and webhooks of confirmed people."""
