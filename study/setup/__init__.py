"""Designing a study: its stimuli, its preview and its power."""
