"""What people and programs talk to, and the starting of it all."""
