"""From recordings to findings. Needs no screen, PsychoPy or pylink."""

import lazy_loader

__all__ = [
    "Dataset",
    "Recording",
    "area_table",
    "events",
    "example_dataset",
    "features",
    "load_dataset",
    "models",
    "privacy",
    "read_recording",
    "stats",
    "streams",
    "trial_table",
]

# Loaded on first use, so that reading one file does not wait for scikit-learn.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submodules=["events", "features", "models", "privacy", "stats", "streams"],
    submod_attrs={
        "dataset.example": ["example_dataset"],
        "dataset.store": ["load_dataset"],
        "dataset.tables": ["Dataset"],
        "io.reader": ["read_recording"],
        "io.recording": ["Recording"],
        "tables": ["area_table", "trial_table"],
    },
)
