"""Measure how fast the decoder runs."""
