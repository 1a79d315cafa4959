"""Re-exports `skysweep.footage.card` for the modules that import it from here."""

from skysweep.footage.card import MemoryCard, Unread, read_card

__all__ = ["MemoryCard", "Unread", "read_card"]
