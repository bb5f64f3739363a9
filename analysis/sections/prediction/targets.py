"""What is predicted: the label, who is looking, and whatever the paradigm adds."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas.api import types

from analysis.models.inputs import Inputs
from analysis.models.splits import SPLITS
from analysis.sections.context import Context
from analysis.sections.prediction.viewing import Viewing
from analysis.stats.rows import median_cut
from stimuli_tools.common.errors import UnsupportedError
from stimuli_tools.common.seeds import generator

UNKNOWN = -1
MAX_CLASSES = 120
"""A forest's memory grows with the classes: about 0.6 GB here, at 50 trials a class."""
MAX_NUMERIC_CLASSES = 11
RARE_CLASS_TRIALS = 5


@dataclass(frozen=True)
class Target:
    """One thing to predict."""

    name: str
    classes: tuple[str, ...]
    truth: np.ndarray
    """Each trial's position in `classes`, or `UNKNOWN`."""
    splits: tuple[str, ...] = tuple(SPLITS)
    about_people: bool = False
    """A trait of the participant: from gaze features alone, and without the transformer."""
    goal: str = ""
    """What gaze did, in the finding. A target without one has no finding."""
    further_inputs: Inputs | None = None
    """Columns of the participant's that every model gets too."""
    repeats: str | None = None
    """The target that has the same classes, but not the `further_inputs`."""


def target_titles(context: Context) -> dict[str, str]:
    titles = {"identity": "Identification", **context.paradigm.target_titles}
    return titles | {context.label: context.label}


def figure_name(target: str, context: Context) -> str:
    """That of the target's scores. A user's column may have any name, so it is not used."""
    return f"prediction_{'label_1' if target == context.label else target}"


def find_targets(viewing: Viewing) -> list[Target]:
    """The targets that the data support, the main one first. The others are named in notes."""
    context = viewing.context
    context.check_label()
    makers = context.paradigm.targets() or {context.label: label_target}
    makers.setdefault("identity", _identity)
    targets = []
    reasons: dict[str, list[str]] = {}
    for name, make in makers.items():
        try:
            targets.append(make(viewing))
        except UnsupportedError as reason:
            reasons.setdefault(str(reason), []).append(name)
    viewing.notes += [f"Not predicted: {', '.join(names)}. {why}" for why, names in reasons.items()]
    return targets


def with_findings(targets: list[Target]) -> list[Target]:
    """A trait of the participant gets a finding only if no other target has one."""
    with_goal = [target for target in targets if target.goal]
    return with_goal[:1] + [target for target in with_goal[1:] if not target.about_people]


def make_target(name: str, values: pd.Series, viewing: Viewing) -> Target:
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


def label_target(viewing: Viewing) -> Target:
    name = viewing.context.label
    values = viewing.trials[name]
    if values.isna().all():
        raise UnsupportedError(f"The column '{name}' is empty; name another column with --label.")
    if types.is_numeric_dtype(values) and values.nunique() > MAX_NUMERIC_CLASSES:
        cut = median_cut(values)
        values = (
            (values > cut)
            .map({False: f"{cut:g} or less", True: f"above {cut:g}"})
            .where(values.notna())
        )
        viewing.notes.append(f"{name} is a measurement, so it is divided at its median, {cut:g}.")
    target = replace(make_target(name, values, viewing), goal=f"predicted {name}")
    if missing := values.isna().sum():
        viewing.notes.append(f"Trials without a value of {name} are left out: {missing}.")
    return target


def _identity(viewing: Viewing) -> Target:
    people = viewing.trials["participant"]
    if people.nunique() > MAX_CLASSES:
        rng = generator(viewing.context.seed, "identity")
        people = people.where(people.isin(rng.choice(sorted(set(people)), MAX_CLASSES, False)))
        viewing.notes.append(f"Identification uses {MAX_CLASSES} participants, drawn at random.")
    return replace(make_target("identity", people, viewing), splits=("paper",), about_people=True)
