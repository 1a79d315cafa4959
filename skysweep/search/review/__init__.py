"""What coordinators ask of incidents, and the edits that they make."""
