"""Where gaze comes from: the EyeLink, its dummy, the mock or the mouse."""
