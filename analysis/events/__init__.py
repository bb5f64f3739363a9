"""Fixations, saccades and blinks from samples."""

import lazy_loader

__all__ = ["EventSettings", "detect_events", "label_samples"]

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={"detect": ["detect_events", "label_samples"], "settings": ["EventSettings"]},
)
