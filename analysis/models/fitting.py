"""What every fit in this package runs under."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import sklearn
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from stimuli_tools.common.seeds import generator


def fit_seed(seed: int, *purpose: object) -> int:
    """A seed for a library that takes no generator."""
    return int(generator(seed, *purpose).integers(2**31))


@contextmanager
def repeatable() -> Iterator[None]:
    """Fit on one thread, so that sums round alike wherever the work runs, and without chatter."""
    with (
        _thread_pools().limit(limits=1),
        sklearn.config_context(skip_parameter_validation=True),
        warnings.catch_warnings(),
    ):
        # Iteration limits are part of a model's definition here, and held-out scores judge it.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes is greater than 50%")
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
