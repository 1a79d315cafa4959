"""Reads stored coverage back as map tiles, totals, and the gaps in each search area."""
