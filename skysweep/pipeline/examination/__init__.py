"""Closer looks at candidates, off the live path: second opinions and postures."""
