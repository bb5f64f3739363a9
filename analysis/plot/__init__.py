"""Figures of gaze. Each takes the data first and an optional ``ax``, and returns the axes."""

import lazy_loader

__all__ = ["heatmap", "scanpath", "time_course"]

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__, submod_attrs={"course": ["time_course"], "gaze": ["heatmap", "scanpath"]}
)
