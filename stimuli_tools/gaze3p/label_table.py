"""A user's table of images and their labels."""

import re
from pathlib import Path

import pandas as pd

from stimuli_tools.common.errors import InputError, some
from stimuli_tools.common.user_table import UserTable, read_table
from stimuli_tools.gaze3p.design import Design
from stimuli_tools.gaze3p.labels import Labelled
from stimuli_tools.gaze3p.vocabulary import plain
from stimuli_tools.sources.area_table import (
    FILE_COLUMNS,
    PRIVATE_COLUMNS,
    SAFE_COLUMNS,
    columns_found,
    file_column,
    private_flags,
)
from stimuli_tools.sources.folder import SourceFolder

# An image's main label is its first, so the order counts.
LABEL_COLUMNS = ("attribute", "label", "category", "class", "attributes", "labels", "tags")
_BETWEEN_LABELS = re.compile(r"[;,|\n、，；]|\s(?=a\d+_)")
_TRUE_MARKS = ("1", "1.0", "x", "true", "yes")


def read_labels(path: Path, source: SourceFolder, design: Design) -> dict[str, Labelled]:
    """The labels of each image file: in one cell, in several columns or on several rows."""
    expected = (*FILE_COLUMNS, *LABEL_COLUMNS, *PRIVATE_COLUMNS)
    table = read_table(path, expect=expected, text_columns=FILE_COLUMNS)
    files = file_column(table, source)
    is_private = private_flags(table)
    cells = _label_cells(table, files)
    whole = {plain(label) for label in (*design.private_labels, *design.safe_labels)}
    images: dict[str, Labelled] = {}
    for line, name in table.text[files].items():
        file = source.find(name, f"{path}, line {line}")
        if file is None:
            source.skipped[f"that {path.name} lists but the folder lacks"].append(name)
            continue
        image = images.setdefault(file, Labelled())
        for cell in cells.loc[line].dropna():
            image.labels += [cell] if plain(cell) in whole else _split(cell)
        if pd.notna(is_private[line]):
            image.is_private.add(bool(is_private[line]))
    if unlisted := [file for file in source.images if file not in images]:
        source.skipped[f"that {path.name} does not list"] = unlisted
    return images


def _label_cells(table: UserTable, files: str) -> pd.DataFrame:
    named = [
        column
        for name in LABEL_COLUMNS
        for column in table.columns
        if re.fullmatch(rf"{name} ?\d*", plain(column)) and column != files
    ]
    if named:
        return table.text[named]
    flags = columns_found(table, (*PRIVATE_COLUMNS, *SAFE_COLUMNS))
    others = table.text.drop(columns=[files, *flags])
    marks = others.apply(lambda column: column.str.lower())
    if (marks.isin([*_TRUE_MARKS, "0", "0.0", "false", "no"]) | marks.isna()).all(axis=None):
        # One column for each label, ticked where it applies.
        headings = pd.DataFrame({column: column for column in others}, index=others.index)
        return headings.where(marks.isin(_TRUE_MARKS))
    if len(others.columns) > 1:
        raise InputError(
            f"{table.path}: the labels could be in any of {some(list(others))}. "
            "Name their column 'labels', and one with yes for private images 'private'."
        )
    return others


def _split(cell: str) -> list[str]:
    labels = (part.strip().strip("[]'\" ") for part in _BETWEEN_LABELS.split(cell))
    return [label for label in labels if label]
