"""A study as a whole: its folder and its commands."""

import lazy_loader

__all__ = [
    "amend",
    "analyze",
    "exclude",
    "load_extensions",
    "merge",
    "note",
    "preview",
    "privacy_panel",
]

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "analyses": ["analyze"],
        "upkeep.corrections": ["amend", "exclude", "note"],
        "extensions": ["load_extensions"],
        "upkeep.merging": ["merge"],
        "panel": ["privacy_panel"],
        "setup.previewing": ["preview"],
    },
)
