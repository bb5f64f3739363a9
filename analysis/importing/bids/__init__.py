"""Reading BIDS eye-tracking data: other people's, and our own."""
