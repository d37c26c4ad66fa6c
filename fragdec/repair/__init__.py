"""Sound and features, from what the decoder chose."""
