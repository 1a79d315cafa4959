"""Where things are: the earth, terrain, poses, cameras and what a pixel shows."""
