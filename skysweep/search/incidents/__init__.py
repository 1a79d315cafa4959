"""The records that the store keeps, and what can be worked out from them alone."""
