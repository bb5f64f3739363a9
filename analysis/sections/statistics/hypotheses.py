"""What the statistics section asks of the data. To add a comparison, add it to `COMPARISONS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from analysis.dataset.schema import TABLES
from analysis.features.table import FEATURES
from analysis.sections.context import Context
from analysis.sections.findings import UnsupportedError
from analysis.sections.statistics import designs
from analysis.stats.rows import is_quantity
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest

MAX_LABEL_GROUPS = 40


@dataclass(frozen=True)
class Hypothesis:
    """Whether some features go with one predictor."""

    data: pd.DataFrame
    features: list[str]
    predictor: str
    subject: str
    """The predictor in a sentence: "rose with ...", or "differed by ..."."""
    covariate: str | None = None
    block: int | None = None
    paper: Literal["kruskal_wallis", "mann_whitney"] | None = None
    """The paper's test, which is made as well."""

    @property
    def trend(self) -> str:
        """What follows "rose" or "fell". The rating's direction is spelled out."""
        if self.predictor == "rating":
            return f"as images were rated safer{self.subject.removeprefix(_subject('rating'))}"
        return f"with {self.subject}"


def primary_feature(context: Context) -> str:
    """The feature of the hypothesis. Where the data do not give it, the first that they do."""
    chosen = context.settings.statistics.primary_feature
    if chosen not in FEATURES:
        raise InputError(
            f"In [analysis.statistics], primary_feature is '{chosen}', which is not a feature. "
            + suggest(chosen, FEATURES)
        )
    return chosen if chosen in context.measure_names else next(iter(context.measure_names), chosen)


def _label(context: Context) -> list[Hypothesis]:
    trials, label = designs.trial_table(context), context.label
    if not context.measure_names:
        raise UnsupportedError("no feature of gaze varies between the trials.")
    values = trials[label].nunique()
    if values < 2:
        found = "has a single value" if values else "is empty"
        raise UnsupportedError(f"the column '{label}' {found}.{_other_labels(context)}")
    if values > MAX_LABEL_GROUPS and not is_quantity(trials[label]):
        raise UnsupportedError(
            f"'{label}' has {values} different values, and at most {MAX_LABEL_GROUPS} are compared."
        )
    paper: Literal["kruskal_wallis"] | None = (
        "kruskal_wallis" if values <= MAX_LABEL_GROUPS else None
    )
    return [Hypothesis(trials, context.measure_names, label, _subject(label), paper=paper)]


def _blocks(context: Context) -> list[Hypothesis]:
    trials, label = designs.trial_table(context), context.label
    features = [primary_feature(context)]
    if label == "block" or min(trials[name].nunique() for name in ("block", label, *features)) < 2:
        return []
    return [
        Hypothesis(rows, features, label, f"{_subject(label)} in block {block}", block=block)
        for block, rows in trials.groupby("block")
    ]


def _regions(context: Context) -> list[Hypothesis]:
    regions = designs.region_table(context)
    if regions.empty:
        raise UnsupportedError("no trial has timed fixations and an area marked as private.")
    return [
        Hypothesis(regions, designs.REGION_FEATURES, "region", "region", paper="kruskal_wallis")
    ]


def _experts(context: Context) -> list[Hypothesis]:
    trials = designs.trial_table(context)
    people = trials.drop_duplicates("participant")["expert"].dropna()
    if people.empty:
        raise UnsupportedError("the participants' expertise is not known.")
    if min(people.sum(), (~people).sum()) < 2:
        raise UnsupportedError(
            f"each group needs two participants, and {people.sum()} of {len(people)} are experts."
        )
    trials = trials.assign(expertise=trials["expert"].map({True: "experts", False: "non-experts"}))
    order = pd.CategoricalDtype(["non-experts", "experts"])
    trials = trials.astype({"expertise": order})
    return [
        Hypothesis(trials, context.measure_names, "expertise", "expertise", paper="mann_whitney")
    ]


def _habituation(context: Context) -> list[Hypothesis]:
    trials = designs.exposure_table(context)
    if trials["exposure"].nunique() < 2:
        raise UnsupportedError("no private attribute was shown twice to anyone.")
    features, subject = designs.HABITUATION_FEATURES, "each repetition of an attribute"
    return [
        Hypothesis(trials, features, "exposure", subject),
        Hypothesis(trials, features, "exposure", f"{subject}, beyond time on task", "trial"),
    ]


def _demographics(context: Context) -> list[Hypothesis]:
    trials = designs.trial_table(context)
    answers = designs.demographics(trials)
    answers = answers.loc[:, answers.nunique() > 1]
    if answers.columns.empty or trials["rating"].isna().all():
        raise UnsupportedError("it takes ratings, and participants of different backgrounds.")
    table = trials[["participant", "target_image", "attribute", "is_private", "rating"]].join(
        answers
    )
    subjects = {"expert": "expertise"}
    return [Hypothesis(table, ["rating"], name, subjects.get(name, name)) for name in answers]


COMPARISONS: dict[str, tuple[str, Callable[[Context], list[Hypothesis]]]] = {
    "label": ("Gaze and the label", _label),
    "blocks": ("Within blocks", _blocks),
    "regions": ("Private and other regions", _regions),
    "experts": ("Experts and non-experts", _experts),
    "habituation": ("Habituation", _habituation),
    "demographics": ("Ratings and background", _demographics),
}
"""Each one's title and its hypotheses. The tests of one comparison are corrected together."""


def _subject(label: str) -> str:
    return "the rating" if label == "rating" else label


def _other_labels(context: Context) -> str:
    trials = context.viewing
    theirs = set(context.dataset.trials) - set(TABLES["trials"])
    names = [name for name in trials if name in theirs or name == "task"]
    most = min(MAX_LABEL_GROUPS, len(trials) / 2)
    usable = [f"'{name}'" for name in names if 2 <= trials[name].nunique() <= most]
    such_as = f", such as {' or '.join(usable[:4])}" if usable else ""
    return f" Name another with --label{such_as}."
