"""Recordings and tables from trackers and other software."""
