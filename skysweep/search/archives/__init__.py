"""An operation as one file."""
