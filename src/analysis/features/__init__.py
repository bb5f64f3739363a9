"""Measures of each trial."""
