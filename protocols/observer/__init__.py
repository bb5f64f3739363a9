"""The simulated participant."""
