"""The steps from one Scene and its evidence to words."""
