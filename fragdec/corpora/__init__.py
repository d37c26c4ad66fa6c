"""The corpora of speech and noise: where they come from, their splits, and mixtures of them."""
