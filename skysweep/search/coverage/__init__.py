"""Measures which ground a frame has searched, and reads the areas that should be."""
