"""Fixations, saccades and blinks from samples."""
