"""A tidy dataset written as BIDS eye-tracking data."""
