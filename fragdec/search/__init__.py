"""Likelihoods of partly hidden speech, and the search for words and fragments."""
