"""Predicting from gaze."""
