"""The status, its alarms and its metrics."""
