"""Looks and pupil size over time."""
