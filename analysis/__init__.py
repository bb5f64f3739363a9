"""From recordings to findings. Needs no screen, PsychoPy or pylink."""

import lazy_loader

__all__ = [
    "AnalysisSettings",
    "Dataset",
    "Recording",
    "analyze",
    "area_table",
    "events",
    "example_dataset",
    "features",
    "import_files",
    "load_dataset",
    "models",
    "plot",
    "privacy",
    "read_recording",
    "report",
    "sections",
    "stats",
    "streams",
    "time_course",
    "transition_table",
    "trial_table",
]

# Loaded on first use, so that reading one file does not wait for scikit-learn.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submodules=[
        "events",
        "features",
        "models",
        "plot",
        "privacy",
        "report",
        "sections",
        "stats",
        "streams",
    ],
    submod_attrs={
        "api": ["analyze"],
        "dataset.example": ["example_dataset"],
        "dataset.store": ["load_dataset"],
        "dataset.tables": ["Dataset"],
        "importing.api": ["import_files"],
        "io.reader": ["read_recording"],
        "io.recording": ["Recording"],
        "settings": ["AnalysisSettings"],
        "tables": ["area_table", "time_course", "transition_table", "trial_table"],
    },
)
