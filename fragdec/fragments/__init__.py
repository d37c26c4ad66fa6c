"""The segregations S, and P(S | Y)."""
