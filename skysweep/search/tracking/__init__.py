"""Merges each frame's sightings into runs, and runs into incidents."""
