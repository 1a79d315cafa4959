"""The JSON of stored records and events."""

import msgspec

encode = msgspec.json.Encoder(enc_hook=float).encode
"""The hook turns NumPy's floats into plain ones."""

STORED_NAMES = {"session": "lane"}
"""The fields that have another name in stored records."""
