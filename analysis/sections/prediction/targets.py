"""What is predicted: the targets of the paper's Tables 1 and 3, or a column of the user's."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas.api import types

from analysis.models.splits import SPLITS
from analysis.sections.prediction.viewing import Viewing
from stimuli_tools.common.errors import UnsupportedError
from stimuli_tools.common.seeds import generator

UNKNOWN = -1
MAX_CLASSES = 120
"""A forest's memory grows with the classes: about 0.6 GB here, at 50 trials a class."""
MAX_NUMERIC_CLASSES = 11
RARE_CLASS_TRIALS = 5
TITLES = {
    "binary": "Binary perception",
    "level": "Level perception",
    "contextual": "Contextual perception",
    "expertise": "Privacy expertise",
    "identity": "Identification",
}


@dataclass(frozen=True)
class Target:
    """One thing to predict."""

    name: str
    classes: tuple[str, ...]
    truth: np.ndarray
    """Each trial's position in `classes`, or `UNKNOWN`."""
    splits: tuple[str, ...] = tuple(SPLITS)
    about_people: bool = False
    """As in the paper's Table 3: from gaze features alone, and without the transformer."""
    adds_context_to: str | None = None
    """The target that this one repeats, with the participant's demographics as further inputs."""


def figure_name(target: str) -> str:
    """That of the target's scores. A user's column may have any name, so it is not used."""
    return f"prediction_{target if target in TITLES else 'label_1'}"


def find_targets(viewing: Viewing) -> list[Target]:
    """The targets that the data support, the main one first. The others are named in notes."""
    label = viewing.context.label
    viewing.context.check_label()
    makers: dict[str, Callable[[Viewing], Target]]
    if viewing.context.predicts_privacy:
        makers = {"binary": _binary, "level": _level, "contextual": _contextual}
    else:
        makers = {label: _label}
    makers |= {name: make for name, make in _ABOUT_PEOPLE.items() if name != label}
    targets = []
    reasons: dict[str, list[str]] = {}
    for name, make in makers.items():
        try:
            targets.append(make(viewing))
        except UnsupportedError as reason:
            reasons.setdefault(str(reason), []).append(name)
    viewing.notes += [f"Not predicted: {', '.join(names)}. {why}" for why, names in reasons.items()]
    return targets


def _target(name: str, values: pd.Series, viewing: Viewing) -> Target:
    truth, found = pd.factorize(values, sort=True)
    classes = tuple(f"{value:g}" if types.is_float(value) else str(value) for value in found)
    if len(classes) < 2:
        raise UnsupportedError(
            f"Every trial has the same class, '{classes[0]}'."
            if classes
            else "No trial has a value."
        )
    if len(classes) > MAX_CLASSES:
        raise UnsupportedError(f"It has {len(classes)} classes, and the limit is {MAX_CLASSES}.")
    counts = np.bincount(truth[truth != UNKNOWN])
    if rare := [text for text, n in zip(classes, counts, strict=True) if n < RARE_CLASS_TRIALS]:
        viewing.notes.append(
            f"{name}: these classes have fewer than {RARE_CLASS_TRIALS} trials, which makes "
            f"balanced accuracy unsteady: {', '.join(rare[:10])}{', …' if rare[10:] else ''}."
        )
    return Target(name, classes, truth)


def _ratings(viewing: Viewing) -> pd.Series:
    ratings, levels = viewing.trials["rating"], viewing.context.dataset.info.scale.levels
    if ratings.isna().all():
        raise UnsupportedError("The trials have no ratings; name another column with --label.")
    if not ratings.dropna().between(1, levels).all():
        raise UnsupportedError(
            f"The ratings run from {ratings.min()} to {ratings.max()}, but the dataset's scale "
            f"runs from 1 to {levels}."
        )
    return ratings


def _binary(viewing: Viewing) -> Target:
    is_private = _ratings(viewing) <= viewing.context.highest_private
    return _target("binary", is_private.map({True: "private", False: "safe"}), viewing)


def _level(viewing: Viewing) -> Target:
    target = _target("level", _ratings(viewing), viewing)
    levels = range(1, viewing.context.dataset.info.scale.levels + 1)
    if absent := [str(level) for level in levels if str(level) not in target.classes]:
        viewing.notes.append(
            f"Nobody gave the rating {' or '.join(absent)}, so balanced accuracy and chance "
            f"count {len(target.classes)} levels."
        )
    if unrated := np.count_nonzero(target.truth == UNKNOWN):
        viewing.notes.append(f"Trials without a rating are left out: {unrated}.")
    return target


def _contextual(viewing: Viewing) -> Target:
    level = _level(viewing)
    wanted, found = viewing.settings.context_columns, context_columns(viewing)
    if not found:
        raise UnsupportedError(f"The participants do not differ in: {', '.join(wanted)}.")
    if absent := [name for name in wanted if name not in found]:
        viewing.notes.append(
            f"Contextual perception goes without {', '.join(absent)}: missing, or equal for all."
        )
    return replace(level, name="contextual", adds_context_to="level")


def context_columns(viewing: Viewing) -> list[str]:
    """Those of the chosen participant columns that vary. A trial's column could hold the rating."""
    people = viewing.context.dataset.participants
    people = people[people["participant"].isin(viewing.trials["participant"])]
    wanted = dict.fromkeys(viewing.settings.context_columns)
    return [name for name in wanted if name in people and people[name].nunique() > 1]


def _label(viewing: Viewing) -> Target:
    name = viewing.context.label
    values = viewing.trials[name]
    if types.is_numeric_dtype(values) and values.nunique() > MAX_NUMERIC_CLASSES:
        # Where the median is the largest value, nothing would lie above it.
        cut = min(values.median(), values[values < values.max()].max())
        values = (
            (values > cut)
            .map({False: f"{cut:g} or less", True: f"above {cut:g}"})
            .where(values.notna())
        )
        viewing.notes.append(f"{name} is a measurement, so it is divided at its median, {cut:g}.")
    target = _target(name, values, viewing)
    if missing := values.isna().sum():
        viewing.notes.append(f"Trials without a value of {name} are left out: {missing}.")
    return target


def _expertise(viewing: Viewing) -> Target:
    groups = viewing.trials["expert"].map({True: "expert", False: "non-expert"})
    splits = ("unseen_participants", "unseen_both", "paper")
    return replace(_target("expertise", groups, viewing), splits=splits, about_people=True)


def _identity(viewing: Viewing) -> Target:
    people = viewing.trials["participant"]
    if people.nunique() > MAX_CLASSES:
        rng = generator(viewing.context.seed, "identity")
        people = people.where(people.isin(rng.choice(sorted(set(people)), MAX_CLASSES, False)))
        viewing.notes.append(f"Identification uses {MAX_CLASSES} participants, drawn at random.")
    return replace(_target("identity", people, viewing), splits=("paper",), about_people=True)


_ABOUT_PEOPLE = {"expertise": _expertise, "identity": _identity}
