"""Video and poses, in files and in the packet log."""
