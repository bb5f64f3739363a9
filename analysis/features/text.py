"""The words on each screen, and the line and the word that each fixation belongs to."""

import unicodedata

import numpy as np
import pandas as pd

from analysis.dataset.gaze_corrections import CORRECTED_LINE
from analysis.dataset.layout import BOX, REGION, Layout, is_word
from analysis.features.areas import area_hits, locate_in_images
from analysis.features.lines import assign_lines, line_numbers
from analysis.features.settings import FeatureSettings

LINE_COLUMNS = ["line", "line_y_px", "is_stray", "line_doubtful"]
MERGE_LETTERS = 1
_NUMBERED = r"^(?P<number>\d+)[ _.:-]+(?P<text>.*)"
_MAX_SPACING = 6
"""Rows of words that lie more than this many of their heights apart are labels, and no text."""


def word_table(layout: Layout) -> pd.DataFrame:
    """A row for each word's ``area``, in the order of reading within each ``scene``.

    Words without numbers run line by line from the left. ``text`` numbers the blocks of words, of
    which each image has one. ``start_px`` is where a word's first letter begins, and ``letter_px``
    is negative if the text runs from right to left.
    """
    words = layout.areas.loc[is_word(layout.areas), ["scene", "image", "aoi", "region", *BOX]]
    words["text"] = words.groupby(["scene", "image"], dropna=False).ngroup()
    numbers, printed = _numbers_and_words(words, layout.own_values.reindex(words.index))
    words = words.assign(
        number=numbers,
        word=printed.map(bare_word, na_action="ignore").astype("str"),
        letters=printed.str.normalize("NFC").str.len().astype(float),
    )
    words = words.sort_values(["text", "y_px"])
    words["line"] = _line_by_text(words)
    words = words.sort_values(["text", "number", "line", "x_px"])
    words["line"] = _line_by_text(words)
    words["word_length"] = words["word"].str.normalize("NFC").str.len().astype(float)
    each_line = words.groupby(["text", "line"])
    words["place_in_line"] = (each_line.cumcount() + 1).astype(float)

    step_px = each_line["x_px"].diff()
    direction = np.sign(np.sign(step_px).groupby(words["text"]).transform("sum") + 0.5)
    gap_px = step_px.abs() - each_line["width_px"].shift().where(direction > 0, words["width_px"])
    # Boxes that touch each hold half of the space on either side.
    usual_gap = (gap_px / words["width_px"] * words["letters"]).groupby(words["text"])
    padding = np.where(usual_gap.transform("median") < 0.25, 0.5, 0)
    words["letter_px"] = direction * words["width_px"] / (words["letters"] + 2 * padding)
    edge_px = words["x_px"] + words["width_px"].where(direction < 0, 0)
    moves = words.index.isin(layout.parts.loc[layout.parts["moves"], "area"])
    start_px = (edge_px + padding * words["letter_px"]).mask(moves)
    return words.assign(start_px=start_px, gap_px=gap_px, moves=moves)


def bare_word(printed: str) -> str:
    """A word without the punctuation at its ends."""
    marks = [sign for sign in printed if unicodedata.category(sign)[0] in "PZS"]
    return printed.strip("".join(marks))


def on_lines(
    fixations: pd.DataFrame, words: pd.DataFrame, layout: Layout, settings: FeatureSettings
) -> pd.DataFrame:
    """Add the `LINE_COLUMNS` to fixations, and merge or drop the short ones if the settings ask.

    ``line_y_px`` is given only where it takes the place of ``y_px`` in finding the word.
    """
    # A word that moves has no steady line, and holds what lies in it at that moment.
    count, words = len(fixations), words[~words["moves"]].dropna(subset=BOX)
    line, line_y_px, letter_px = np.full((3, count), np.nan)
    is_stray, is_doubtful = np.zeros((2, count), bool)
    x_px, y_px = fixations[BOX[:2]].to_numpy(float).T
    corrected = fixations.get(CORRECTED_LINE, pd.Series(np.nan, fixations.index))
    corrected = corrected.to_numpy(float, na_value=np.nan)
    texts = dict(list(words.groupby("text")))
    is_running = {number: _is_running_text(text) for number, text in texts.items()}
    near = pd.DataFrame({"row": fixations.index, "text": _nearest_texts(fixations, words, layout)})
    for (_, number), own in near.groupby(["row", "text"]).indices.items():
        text = texts[number]
        middles_px = (text["y_px"] + text["height_px"] / 2).groupby(text["line"]).mean()
        if settings.assign_lines and is_running[number]:
            found = assign_lines(x_px[own], y_px[own], text)
            line[own] = found["line"].to_numpy(float, na_value=np.nan)
            line_y_px[own], is_stray[own], is_doubtful[own] = (found[c] for c in LINE_COLUMNS[1:])
        else:
            distances_px = np.abs(y_px[own, None] - middles_px.to_numpy())
            is_near = distances_px.min(axis=1) <= text["height_px"].max()
            line[own[is_near]] = middles_px.index[distances_px.argmin(axis=1)[is_near]]
        letter_px[own] = text["letter_px"].abs().median()

        # The one place where a user's correction overrides the assignment.
        changed = own[~np.isnan(corrected[own])]
        line_y_px[changed] = middles_px.reindex(corrected[changed])
        is_stray[changed] = np.isnan(line_y_px[changed])
        line[changed] = np.where(is_stray[changed], np.nan, corrected[changed])
    table = fixations.assign(
        line=pd.array(line, "Int64"),
        line_y_px=line_y_px,
        is_stray=is_stray,
        line_doubtful=is_doubtful,
    )
    if settings.short_fixations == "keep":
        return table
    return _without_short(table, letter_px, settings)


def hits_on_lines(located: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """As `area_hits`, but words and regions are looked for on each fixation's line."""
    hits = area_hits(located, layout)
    if "line" not in located:
        return hits
    is_text = (is_word(layout.areas) | (layout.areas["category"] == REGION)).to_numpy()
    moved = located.assign(y_px=located["line_y_px"].fillna(located["y_px"]))
    on_text = area_hits(locate_in_images(moved, layout), layout)
    is_read = is_text[on_text["area"]] & ~located["is_stray"].to_numpy()[on_text["fixation"]]
    return pd.concat([hits[~is_text[hits["area"]]], on_text[is_read]], ignore_index=True)


def _numbers_and_words(words: pd.DataFrame, own: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """From the user's columns ``word_number`` and ``word``, or else from names such as "3 dog"."""
    names, parts = words["aoi"].str.strip(), words["aoi"].str.extract(_NUMBERED)
    # In a text without numbers, "3.5" or "19th-century" is a word like any other.
    is_numbered = parts["number"].notna().groupby(words["text"]).transform("all")
    numbers = parts["number"].astype(float).where(is_numbered)
    # An import tells the areas of a repeated word apart as "the", "the 2" and so on.
    stems = names.str.replace(r" \d+$", "", regex=True)
    known = pd.MultiIndex.from_arrays([words["text"], names])
    is_repeat = pd.MultiIndex.from_arrays([words["text"], stems]).isin(known)
    printed = parts["text"].where(is_numbered, stems.where(is_repeat, names))
    own = own.rename(columns=str.casefold)
    if "word_number" in own:
        numbers = pd.to_numeric(own["word_number"], errors="coerce").astype(float).fillna(numbers)
    if "word" in own:
        # A report names a word that nobody fixated by its number alone.
        is_number = pd.to_numeric(printed, errors="coerce") == numbers
        printed = own["word"].astype("str").fillna(printed.mask(is_number))
    return numbers, printed.str.strip()


def _line_by_text(words: pd.DataFrame) -> pd.Series:
    placed = words.dropna(subset=BOX)
    numbers = pd.Series(line_numbers(placed), placed.index)
    return (numbers - numbers.groupby(placed["text"]).transform("first") + 1).reindex(words.index)


def _is_running_text(words: pd.DataFrame) -> bool:
    """Lines of words that follow each other, unlike the labels of a display."""
    tops_px, height_px = words.groupby("line")["y_px"].first(), words["height_px"].median()
    spacing_px = tops_px.diff().abs().median() if len(tops_px) > 1 else 0
    return bool(words["gap_px"].median() < 2 * height_px and spacing_px < _MAX_SPACING * height_px)


def _nearest_texts(fixations: pd.DataFrame, words: pd.DataFrame, layout: Layout) -> np.ndarray:
    """Each fixation's ``text``; NaN without a position, and on an image that has no words."""
    ends = words.assign(
        right=words["x_px"] + words["width_px"], low=words["y_px"] + words["height_px"]
    )
    blocks = ends.groupby(["scene", "text"], as_index=False).agg(
        left=("x_px", "min"), top=("y_px", "min"), right=("right", "max"), low=("low", "max")
    )
    images = locate_in_images(fixations, layout)["image"]
    points = fixations[["scene", *BOX[:2]]].assign(
        on_picture=(images.notna() & ~images.isin(words["image"])).to_numpy()
    )
    pairs = points.reset_index(drop=True).dropna().reset_index(names="fixation").merge(blocks)
    x_px, y_px = pairs["x_px"], pairs["y_px"]
    pairs["distance_px"] = np.hypot(
        x_px - x_px.clip(pairs["left"], pairs["right"]),
        y_px - y_px.clip(pairs["top"], pairs["low"]),
    )
    # Words that are drawn over a picture belong to the screen, and to no image.
    is_free = pairs["text"].isin(words.loc[words["image"].isna(), "text"])
    pairs = pairs[~pairs["on_picture"] | is_free | (pairs["distance_px"] == 0)]
    nearest = pairs.sort_values("distance_px", kind="stable").drop_duplicates("fixation")
    return nearest.set_index("fixation")["text"].reindex(range(len(fixations))).to_numpy()


def _without_short(
    fixations: pd.DataFrame, letter_px: np.ndarray, settings: FeatureSettings
) -> pd.DataFrame:
    """A short fixation's time goes to the nearer long neighbour on its line, within a letter."""
    start_ms, duration_ms, x_px = (
        fixations[["start_ms", "duration_ms", "x_px"]].to_numpy(float).T.copy()
    )
    keys = fixations[["scene", "line"]].reset_index().to_numpy(float, na_value=np.nan)
    is_whole = ~fixations["clipped"].fillna(False).to_numpy(bool)
    is_short = (duration_ms < settings.short_fixation_ms) & is_whole & ~np.isnan(letter_px)
    for short in np.flatnonzero(is_short) if settings.short_fixations == "merge" else ():
        distances_px = {
            other: abs(x_px[other] - x_px[short])
            for other in (short - 1, short + 1)
            if 0 <= other < len(keys) and not is_short[other] and (keys[other] == keys[short]).all()
        }
        nearer = min(distances_px, key=distances_px.__getitem__, default=None)
        if nearer is not None and distances_px[nearer] <= MERGE_LETTERS * letter_px[short]:
            duration_ms[nearer] += duration_ms[short]
            start_ms[nearer] = min(start_ms[nearer], start_ms[short])
    return fixations.assign(start_ms=start_ms, duration_ms=duration_ms)[~is_short]
