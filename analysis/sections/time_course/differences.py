"""The stretches of time in which curves differ. Each row of a course names its ``curve``."""

import numpy as np
import pandas as pd

from analysis.sections.context import Context
from analysis.stats import apa
from analysis.stats.permutation import cluster_test

MIN_UNITS = 6
"""With fewer participants, images or attributes, no shuffle of them can reach p < .05."""
_BOTH_PS = ["p", "p_items"]
"""A finding needs both, so it quotes the larger."""


def _clusters(course: pd.DataFrame, measure: str, context: Context) -> pd.DataFrame:
    """By participants. ``p_items`` is that of the same stretch by attributes, or else by images.

    A stretch is significant only if it is so in both, as the conditions may have different images.
    """
    alpha = context.settings.statistics.alpha
    options = {"dv": measure, "between": "curve", "alpha": alpha, "seed": context.seed}
    table = cluster_test(course, **options).assign(p_items=np.nan)  # type: ignore[arg-type]
    units = [name for name in ("attribute", "item") if course[name].nunique() >= MIN_UNITS]
    is_of_people = course.groupby("participant", observed=True)["curve"].nunique().max() == 1
    if units and not is_of_people and len(table):
        items = cluster_test(course, unit=units[0], **options)  # type: ignore[arg-type]
        for row in table.itertuples():
            same = items[(items["start_ms"] < row.end_ms) & (items["end_ms"] > row.start_ms)]
            if course["curve"].nunique() == 2:
                same = same[same["contrast"] == row.contrast]
            table.loc[row.Index, "p_items"] = min([1, *same["p"]])
    # The contrast is always the higher curve minus the lower, so the mass has no sign here.
    table = table.assign(
        mass=table["mass"].abs(), apa=[t.replace("= -", "= ") for t in table["apa"]]
    )
    return table.assign(significant=table["significant"] & ~(table["p_items"] >= alpha))


def difference(
    course: pd.DataFrame, measure: str, subject: str, by: str, context: Context
) -> tuple[pd.DataFrame, str]:
    """The clusters in which the conditions differ, and the largest in words."""
    table = _clusters(course, measure, context)
    if not table["significant"].any():
        return table, f"{subject} over time did not differ significantly by {by}."
    best = table[table["significant"]].sort_values("mass").iloc[-1]
    high, _, low = best.contrast.partition(" minus ")
    points = best.estimate * (100 if measure == "looks" else 1)
    return table, (
        f"{subject} differed by {by} from about {best.start_ms:g} to "
        f"{best.end_ms:g} ms, with '{high}' {apa.measure(points)} percentage points above "
        f"'{low}' ({apa.p_value(best[_BOTH_PS].max(), 'cluster p')})."
    )


def leading_area(course: pd.DataFrame, context: Context) -> tuple[pd.DataFrame, str]:
    """The most looked-at area leads only where it is significantly above each of the others."""
    first, *others = course["curve"].cat.categories
    tables = [
        _clusters(course[course["curve"].isin([first, other])], "looks", context)
        for other in others
    ]
    table = pd.concat(tables, ignore_index=True)
    leads = [
        each[each["significant"] & (each["contrast"] == f"{first} minus {other}")]
        for each, other in zip(tables, others, strict=True)
    ]
    if all(len(each) for each in leads):
        best = pd.DataFrame([each.sort_values("mass").iloc[-1] for each in leads])
        start_ms, end_ms = best["start_ms"].max(), best["end_ms"].min()
        if start_ms < end_ms:
            return table, (
                f"Looks to {first} were above those to each other area from about "
                f"{start_ms:g} to {end_ms:g} ms "
                f"({apa.p_value(best[_BOTH_PS].max(axis=None), 'largest cluster p')})."
            )
    return table, "At no time did one area draw significantly more looks than each of the others."
