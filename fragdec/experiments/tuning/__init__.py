"""Choosing settings on dev: one search, for a recipe's rows, for `fragdec tune`, and for the bundled defaults."""
