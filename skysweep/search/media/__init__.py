"""The pictures and clips that show a sighting."""
