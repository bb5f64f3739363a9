"""The public name of the BIDS writer, which lies in `analysis.dataset.bids`."""

from importlib import import_module

__all__ = ["write_bids"]

# By name, since nothing else in this package may depend on the dataset.
write_bids = import_module("analysis.dataset.bids.write").write_bids
