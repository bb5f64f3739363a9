"""Causal mechanisms for gaze, and for head and hands. `catalogue` lists them."""
