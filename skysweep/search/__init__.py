"""The stored state of an operation: incidents, verdicts, coverage, media, archives and exports."""
