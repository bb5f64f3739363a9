"""BIDS eye-tracking data: writing a dataset as such, and reading ours and other people's."""

import lazy_loader

__all__ = ["write_bids"]

__getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"write": ["write_bids"]})
