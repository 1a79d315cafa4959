"""The analysis of one recording: chunks in, looks out. Start at `recording.RecordingAnalyser`."""
