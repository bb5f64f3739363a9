"""Groups of people who rate alike."""
