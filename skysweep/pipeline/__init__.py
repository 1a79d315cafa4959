"""Footage in, incidents out: live, from the backlog, or by `scan`."""
