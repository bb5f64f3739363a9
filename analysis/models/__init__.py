"""Predicting from gaze."""

import lazy_loader

__all__ = ["LevelModel", "load_model", "register_model"]

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={"classifiers": ["register_model"], "level_model": ["LevelModel", "load_model"]},
)
