"""Making and measuring models, and checking an install. The only place for torch."""
