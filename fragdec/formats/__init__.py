"""Reading and writing the files that users bring: audio, transcripts, data directories and manifests."""
