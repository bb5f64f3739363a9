"""Figures of gaze. Each takes the data first, and an optional ``ax``."""
