"""Predicting the rating from gaze."""
