"""Which imported areas are the words of a text, and in which order they are read.

Interest areas do not say that they are words. A text shows in their layout: boxes side by side on
lines, each about as wide as its label is long.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.selection import of_trials
from stimuli_tools.catalogue import Area
from stimuli_tools.common.errors import Note, some

WORD = "word"
_FEWEST_WORDS = 3
_WIDEST_LETTER_PX = 60
_WIDEST_WORD_PX = 250
"""For the median of words without labels."""
_MOST_ROLES = 16
"""More areas than this, numbered and labelled each differently, are no pictures of a display."""
NUMBERED_COLUMNS = {"_aoi_number": "number", "_aoi_label": "label", "_aoi_as_word": "as_word"}
"""What a report's fixations carry until all files are joined."""
_CHARACTER = re.compile(r"REGION CHAR (\d+) \d+ (.*?) ?(-?\d+) (-?\d+) (-?\d+) (-?\d+)\s*")


def as_word(area: Area, number: int, text: str | None) -> Area:
    """The area as the word that is read in this place, from 1."""
    return area.model_copy(update={"category": WORD, "word_number": number, "word": text})


def with_words(areas: Sequence[Area]) -> list[Area]:
    """Mark the areas that form a text. They come in the order of their numbers."""
    by_place = sorted(range(len(areas)), key=lambda n: (areas[n].y_px, areas[n].x_px))
    words = max(_words(areas, range(len(areas))), _words(areas, by_place), key=len)
    marked = list(areas)
    for number, place in enumerate(words, start=1):
        label = areas[place].name
        text = None if label.isdigit() else re.sub(r"^\d+[ _.:-]+(?=\S)", "", label)
        marked[place] = as_word(areas[place], number, text)
    return marked


def words_of_characters(messages: Iterable[str]) -> list[Area]:
    """The words that EyeTrack's ``REGION CHAR`` messages spell. A blank goes to the next word."""
    matches = filter(None, map(_CHARACTER.fullmatch, messages))
    characters = {int(m[1]): (m[2].strip(), *map(float, m.groups()[2:])) for m in matches}
    groups: list[list[tuple]] = []
    for _, character in sorted(characters.items()):
        last = groups[-1][-1] if groups else None
        if last is None or last[2] != character[2] or (last[0] and not character[0]):
            groups.append([])
        groups[-1].append(character)
    words: list[Area] = []
    for group in groups:
        letters, lefts, tops, rights, bottoms = zip(*group, strict=True)
        text, x_px, y_px = "".join(letters), min(lefts), min(tops)
        if text:
            size = {"width_px": max(rights) - x_px, "height_px": max(bottoms) - y_px}
            words.append(
                as_word(Area(name=text, x_px=x_px, y_px=y_px, **size), len(words) + 1, text)
            )
    return words


def with_numbered_words(
    fixations: pd.DataFrame, named: pd.DataFrame, note: Note
) -> dict[str, pd.DataFrame]:
    """The ``fixations`` and ``named_areas``, with words where a task's numbered areas are such."""
    if "_aoi_number" not in fixations:
        return {}
    table = fixations[[*TRIAL_KEY, "x_px", "y_px", "aoi", *NUMBERED_COLUMNS]]
    table = table.rename(columns=NUMBERED_COLUMNS)
    tasks = table.dropna(subset="as_word").groupby("task")
    texts = [task for task, own in tasks if _are_read_in_order(own)]
    is_read = table["task"].isin(texts) & table["as_word"].notna()
    numbers = table[~is_read].groupby([*TRIAL_KEY, "aoi"])["number"].nunique()
    if len(shared := numbers[numbers > 1].index.unique("aoi")):
        note(
            f"Several areas of one trial have the name {some(shared, 3)}, and count as one. To "
            "keep them apart, add --column aoi=CURRENT_FIX_INTEREST_AREA_ID."
        )
    names = {"as_word": "aoi", "number": "word_number", "label": "word"}
    words = table.loc[is_read, [*TRIAL_KEY, *names]].rename(columns=names)
    fixations = fixations.drop(columns=list(NUMBERED_COLUMNS))
    fixations["aoi"] = table["aoi"].mask(is_read, table["as_word"])
    named = pd.concat([named[~of_trials(named, words)], words.drop_duplicates([*TRIAL_KEY, "aoi"])])
    return {"fixations": fixations, "named_areas": named}


def _are_read_in_order(fixations: pd.DataFrame) -> bool:
    """Whether areas that are known only by a report's ``number`` and ``label`` are words.

    They are if the fixations on successive numbers lie side by side on a line or, without
    positions, if there are many.
    """
    fixations = fixations.dropna(subset="number")
    labels = fixations["label"].dropna()
    if fixations.empty or (len(labels) and labels.str.contains(r"[^\W\d_]").mean() < 0.5):
        return False
    if fixations["x_px"].isna().all():
        return min(fixations["number"].nunique(), labels.nunique()) > _MOST_ROLES
    places = (
        fixations.groupby([*TRIAL_KEY, "number"])[["x_px", "y_px"]].mean().reset_index("number")
    )
    steps = places.groupby(TRIAL_KEY).diff().dropna()
    step_px = steps["x_px"] / steps["number"]
    is_beside = (step_px * np.sign(step_px.median())).between(0, _WIDEST_WORD_PX)
    is_on_line = steps["y_px"].abs() < 50
    return fixations["number"].nunique() > 4 and (is_beside & is_on_line).mean() > 0.5


def _words(areas: Sequence[Area], order: Iterable[int]) -> list[int]:
    """The places of the words, if the areas are read in this order."""
    runs: list[list[int]] = []
    for place in (place for place in order if areas[place].shape == "rectangle"):
        last, area = areas[runs[-1][-1]] if runs else None, areas[place]
        if last is None or not (_is_beside(last, area) or _is_below(last, area)):
            runs.append([])
        runs[-1].append(place)
    return [place for run in runs if _is_text([areas[n] for n in run]) for place in run]


def _is_beside(one: Area, other: Area) -> bool:
    gap_px = max(other.x_px - one.x_px - one.width_px, one.x_px - other.x_px - other.width_px)
    is_level = abs(one.y_px - other.y_px) < one.height_px / 2
    return is_level and -5 <= gap_px <= min(one.height_px, _WIDEST_LETTER_PX)


def _is_below(one: Area, other: Area) -> bool:
    return other.y_px >= one.y_px + one.height_px / 2 and 0.5 < other.height_px / one.height_px < 2


def _is_text(areas: list[Area]) -> bool:
    """Pictures in a grid and buttons in a row lie side by side too, but are all of one width."""
    n_beside = sum(_is_beside(*pair) for pair in pairwise(areas))
    if len(areas) < _FEWEST_WORDS or n_beside < len(areas) / 2:
        return False
    widths_px = np.array([area.width_px for area in areas])
    lengths = np.array([len(re.sub(r"^\d+[ _.:-]+|[ _]?\d+$", "", area.name)) for area in areas])
    if np.ptp(widths_px) <= 2:
        is_spelled = len({area.name for area in areas if area.name.isalpha()}) == len(areas)
        return is_spelled and np.ptp(lengths) == 0 and widths_px[0] / lengths[0] < 30
    if np.ptp(lengths) == 0:  # Their labels are numbers, or "word1", "word2" and so on.
        return bool(np.median(widths_px) <= _WIDEST_WORD_PX)
    letter_px = widths_px / (lengths + 1)
    fits = np.abs(np.log2(letter_px / np.median(letter_px))) < 1
    return bool(np.median(letter_px) <= _WIDEST_LETTER_PX and fits.mean() >= 0.7)
