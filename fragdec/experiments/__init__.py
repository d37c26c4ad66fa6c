"""The recipe runner."""
