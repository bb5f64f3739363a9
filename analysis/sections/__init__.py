"""The report's sections, one folder each, and what runs them."""

import lazy_loader

__all__ = ["Context", "Findings", "UnsupportedError", "register_section"]

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "context": ["Context"],
        "findings": ["Findings", "UnsupportedError"],
        "section": ["register_section"],
    },
)
