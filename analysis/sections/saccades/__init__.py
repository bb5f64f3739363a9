"""The first saccade of trials that had a place to look at."""
