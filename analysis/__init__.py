"""From recordings to findings. Needs no screen, PsychoPy or pylink."""

import lazy_loader

__all__ = [
    "Dataset",
    "Recording",
    "events",
    "features",
    "load_dataset",
    "models",
    "privacy",
    "read_recording",
    "stats",
    "streams",
]

# Loaded on first use, so that reading one file does not wait for scikit-learn.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submodules=["events", "features", "models", "privacy", "stats", "streams"],
    submod_attrs={
        "dataset.store": ["load_dataset"],
        "dataset.tables": ["Dataset"],
        "io.reader": ["read_recording"],
        "io.recording": ["Recording"],
    },
)
