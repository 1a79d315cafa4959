"""Runs the pipeline and the API on Ray. The only place for Ray."""
