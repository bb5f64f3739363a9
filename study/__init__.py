"""A study as a whole: its folder and its commands."""

import lazy_loader

__all__ = ["privacy_panel"]

__getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"panel": ["privacy_panel"]})
