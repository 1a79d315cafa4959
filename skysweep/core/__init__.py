"""What everything needs: errors, settings, files, processes, fetched programs and the supervised loop."""
