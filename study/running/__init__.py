"""Enrolling a participant and running their session, in the lab or simulated."""
