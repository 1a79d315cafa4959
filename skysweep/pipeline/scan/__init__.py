"""Analyses files with no server, and writes the results to a folder. Start at `results.scan_into`."""
