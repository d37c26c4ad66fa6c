"""The integral over the hidden speech, and P(X). Each fast scorer stands beside its exact twin."""
