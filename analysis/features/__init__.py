"""Measures of each trial."""

import lazy_loader

__all__ = [
    "FEATURES",
    "Trial",
    "clean_pupil",
    "gaze_map",
    "register_feature",
    "scanpath_similarity",
    "trial_features",
]

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "maps": ["gaze_map"],
        "pupil": ["clean_pupil"],
        "registry": ["Trial"],
        "scanpaths": ["scanpath_similarity"],
        "table": ["FEATURES", "register_feature", "trial_features"],
    },
)
