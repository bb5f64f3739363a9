"""Privatised gaze and body streams, and who can still be re-identified from them."""

import lazy_loader

__all__ = [
    "USES",
    "Frame",
    "Identification",
    "Privatizer",
    "cross_validate",
    "identify",
    "k_same",
    "privatize",
]

USES = ("casual", "competitive")

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "attackers.matching": ["Identification"],
        "identification": ["cross_validate", "identify"],
        "privatization": ["privatize"],
        "sdk": ["Frame", "Privatizer"],
        "synthesis": ["k_same"],
    },
)
