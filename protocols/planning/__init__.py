"""From lists and a place in the design to a participant's trials, as plain data."""
