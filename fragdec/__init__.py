"""Speech recognition among other sounds, by fragment decoding with clean word models."""
