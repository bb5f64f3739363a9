"""Data quality, exclusions and the methods paragraph."""
