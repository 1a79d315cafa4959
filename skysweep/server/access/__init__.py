"""Who may use the server, and how it is reached."""
