"""Gaze on areas of interest, beside chance, and the reading of words."""
