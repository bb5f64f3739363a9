"""The user's datasets, tables and replays, read as tracks."""
