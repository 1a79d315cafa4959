"""Links to real aircraft."""
