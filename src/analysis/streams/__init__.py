"""Privatised gaze and body streams."""
