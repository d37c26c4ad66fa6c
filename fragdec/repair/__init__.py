"""Fill in what the noise hides."""
