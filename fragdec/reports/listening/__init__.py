"""Listening tests: the page that listeners get, the key that stays behind, and the report on their answers."""
