"""Where gaze comes from: the EyeLink, the mock or the mouse."""
