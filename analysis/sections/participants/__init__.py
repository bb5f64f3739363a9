"""Each participant's ratings and gaze."""
