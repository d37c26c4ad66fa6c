"""Masks, fragments and P(S | Y), built in and plugged in."""
