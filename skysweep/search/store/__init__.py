"""Every Redis key and transaction. Other code calls `Store` and its sections."""
