"""The compiled pass over a chunk of text, which turns sample lines into numbers.

It knows nothing about columns. Whatever in a sample line is not a number (flags, missing values,
damage) goes into a hash, the line's *shape*, so that Python need only look at one line per shape.
"""

from typing import NamedTuple

import numba
import numpy as np

from analysis.io.assemble import MISSING_FROM

MAX_FIELDS = 32

_TAB, _NEWLINE, _SPACE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _NINE, _E = b"\t\n +,-.09e"
_MAX_DIGITS = 18
_POWERS_OF_TEN = 10.0 ** np.arange(_MAX_DIGITS + 1)
_HASH_PRIME = 1099511628211
_ONE = np.uint64(1)  # Unsigned indices spare every lookup a check for negative ones.


class Scanned(NamedTuple):
    """The lines of one chunk."""

    values: np.ndarray
    """[field, sample]; NaN where the field is not a number, and undefined past the line's end."""
    shapes: np.ndarray
    starts: np.ndarray
    """Where each sample's line begins in the chunk."""
    others: np.ndarray
    """For each other line: where it begins and ends, and how many samples come before it."""


@numba.njit(inline="always")
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _NINE


@numba.njit(inline="always")
def _is_blank(byte: int) -> bool:
    return byte == _SPACE or (_TAB <= byte <= 13 and byte != _NEWLINE)


@numba.njit(inline="always")
def _digits(text: np.ndarray, at: np.uint64, value: int) -> tuple[int, np.uint64]:
    while _is_digit(text[at]):
        value = value * 10 + (text[at] - _ZERO)
        at += _ONE
    return value, at


@numba.njit(inline="always")
def _number(text: np.ndarray, at: np.uint64) -> tuple[float, np.uint64]:
    """Read a field as a number and return where it ends; NaN if it is anything else."""
    sign = 1.0
    if text[at] == _MINUS:
        sign = -1.0
        at += _ONE
    mantissa, end = _digits(text, at, 0)
    n_digits, decimals = np.int64(end - at), np.int64(0)
    if text[end] == _POINT or text[end] == _COMMA:
        at = end + _ONE
        mantissa, end = _digits(text, at, mantissa)
        decimals = np.int64(end - at)
    if not 0 < n_digits + decimals <= _MAX_DIGITS:
        return np.nan, end
    value = sign * mantissa / _POWERS_OF_TEN[decimals]
    if text[end] == _E and (text[end + _ONE] == _PLUS or text[end + _ONE] == _MINUS):
        base = 10.0 if text[end + _ONE] == _PLUS else 0.1
        exponent, end = _digits(text, end + _ONE + _ONE, 0)
        value *= base**exponent
    if text[end] != _NEWLINE and not _is_blank(text[end]):
        return np.nan, end
    return value, end


@numba.njit(inline="always")
def _sample(
    text: np.ndarray, at: np.uint64, values: np.ndarray, row: np.uint64
) -> tuple[int, np.uint64]:
    """Read one line into a column of `values`; return its shape and where it ends."""
    shape, field = 0, np.uint64(0)
    while text[at] != _NEWLINE:
        value, end = _number(text, at)
        if np.isnan(value) or (field > 0 and abs(value) >= MISSING_FROM):
            value, end = np.nan, at
            shape = (shape ^ (256 + np.int64(field))) * _HASH_PRIME
            while text[end] != _NEWLINE and not _is_blank(text[end]):
                shape = (shape ^ text[end]) * _HASH_PRIME
                end += _ONE
        if field < MAX_FIELDS:
            values[field, row] = value
        field += _ONE
        at = end
        while _is_blank(text[at]):
            at += _ONE
    return (shape ^ np.int64(field)) * _HASH_PRIME, at


@numba.njit(inline="always")
def _starts_sample(text: np.ndarray, at: np.uint64, tabbed: bool) -> bool:
    if not _is_digit(text[at]):
        return False
    while _is_digit(text[at]) or text[at] == _POINT or text[at] == _COMMA:
        at += _ONE
    if not tabbed:
        return text[at] == _SPACE
    while text[at] == _SPACE:
        at += _ONE
    return text[at] == _TAB


_BYTES = numba.types.Array(numba.uint8, 1, "C", readonly=True)
_INTEGERS = numba.int64[::1]


@numba.njit(numba.int64(_BYTES), cache=True, nogil=True)
def count_lines(text: np.ndarray) -> int:
    count = 0
    for at in range(len(text)):
        count += text[at] == _NEWLINE
    return count


@numba.njit(
    (_BYTES, numba.boolean, numba.float64[:, ::1], _INTEGERS, _INTEGERS, numba.int64[:, ::1]),
    cache=True,
    nogil=True,
    error_model="numpy",
)
def _scan(
    text: np.ndarray,
    tabbed: bool,
    values: np.ndarray,
    shapes: np.ndarray,
    starts: np.ndarray,
    others: np.ndarray,
) -> int:
    at, n_samples, n_others = np.uint64(0), np.uint64(0), 0
    while at < np.uint64(len(text)):
        if _starts_sample(text, at, tabbed):
            starts[n_samples] = at
            shapes[n_samples], at = _sample(text, at, values, n_samples)
            n_samples += _ONE
        else:
            others[n_others, 0] = at
            while text[at] != _NEWLINE:
                at += _ONE
            others[n_others, 1] = at
            others[n_others, 2] = n_samples
            n_others += 1
        at += _ONE
    return n_others


def scan(chunk: bytes, *, tabbed: bool) -> Scanned:
    """Sort whole lines into samples and others.

    With `tabbed`, only a number and a tab start a sample, since a line of a long message may
    start with a number too.
    """
    if not chunk.endswith(b"\n"):
        raise ValueError("The compiled loops stop only at a newline, so a chunk must end in one.")
    text = np.frombuffer(chunk, np.uint8)
    n_lines = count_lines(text)
    values = np.empty((MAX_FIELDS, n_lines))
    shapes, starts = np.empty((2, n_lines), np.int64)
    others = np.empty((n_lines, 3), np.int64)
    n_others = _scan(text, tabbed, values, shapes, starts, others)
    rows = slice(n_lines - n_others)
    return Scanned(values[:, rows], shapes[rows], starts[rows], others[:n_others])
