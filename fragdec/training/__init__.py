"""All fitting: word models, masks and adaptation."""
