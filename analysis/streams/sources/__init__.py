"""The files that streams come in. Each kind is read as tracks, and written privatised."""
