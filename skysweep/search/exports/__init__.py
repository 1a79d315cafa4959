"""The operation as files for other people and programs. Each format is one module in `formats`."""
