"""Curves of looks and pupil size, fit for print."""

from collections.abc import Sequence
from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes

from analysis.dataset.schema import AREA_KINDS
from analysis.plot.colours import COLOURS, GREY, INK
from analysis.stats.curves import mean_curves, mixes_areas
from analysis.stats.rows import require_columns
from stimuli_tools.common.errors import InputError

MAX_CURVES = 24
MIN_SHARE_OF_PEOPLE = 0.5
"""Where fewer of a curve's participants still have data, it is not drawn."""
_MEASURES = {"looks": "Share of tracked time on the area", "pupil": "Pupil"}
_DASHES = ("-", "--", ":", "-.")


def time_course(
    course: pd.DataFrame,
    by: str | Sequence[str] | None = None,
    ax: Axes | None = None,
    *,
    dv: str | None = None,
    clusters: pd.DataFrame | None = None,
) -> Axes:
    """Draw mean curves with 95% intervals over participants.

    Excluded, practice and attention trials are left out.

    Parameters
    ----------
    course
        As `analysis.time_course` gives it.
    by
        One or two columns, whose values get a colour and a kind of line. Looks to several areas
        always get a curve for each.
    ax
        The axes to draw in; by default, those of a new figure.
    dv
        The column to draw; by default ``looks`` or ``pupil``. ``interpolated`` shows how much of
        the pupil's curve was filled in.
    clusters
        A result of `analysis.stats.cluster_test`. The significant ones get a bar at the bottom.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn in.

    Examples
    --------
    >>> import analysis
    >>> course = analysis.time_course(analysis.example_dataset(), "looks")
    >>> ax = analysis.plot.time_course(course, by="condition")
    >>> [line.get_label() for line in ax.lines][:2]
    ['disc, cluttered', 'disc, plain']
    """
    require_columns(course, "time_ms")
    dv = dv or next((name for name in _MEASURES if name in course), "looks")
    keys = [by] if isinstance(by, str) else list(by or ())
    require_columns(course, dv, *keys)
    if mixes_areas(course, keys):
        keys.insert(0, next(name for name in AREA_KINDS if name in course))
    ax = draw_curves(mean_curves(course, dv, keys), keys, dv, ax, clusters)
    if dv == "pupil" and "unit" in course.attrs:
        ax.set_ylabel(pupil_label(course.attrs["unit"], course.attrs["baseline"]))
    if course.attrs.get("around"):
        ax.set_xlabel(f"Time from {course.attrs['around']} (ms)", parse_math=False)
    if course.attrs.get("simulated"):
        ax.set_title("Simulated data", loc="right", size="small")
    return ax


def pupil_label(unit: str, baseline: str | None = None) -> str:
    return f"Pupil {'size' if baseline == 'none' else 'change from baseline'} ({unit})"


def draw_curves(
    curves: pd.DataFrame,
    keys: list[str],
    dv: str,
    ax: Axes | None = None,
    clusters: pd.DataFrame | None = None,
) -> Axes:
    """Draw a table of `mean_curves`, with a curve for each combination of `keys`."""
    each = list(curves.groupby(keys, sort=False, observed=True)) if keys else [((), curves)]
    if len(each) > MAX_CURVES:
        raise InputError(
            f"{' and '.join(keys)} would give {len(each)} curves, and at most {MAX_CURVES} can be "
            "told apart. Keep some rows, or take time_course(..., per='category')."
        )
    if ax is None:
        from matplotlib import pyplot  # It chooses a backend, which the report has no use for.

        ax = pyplot.subplots(figsize=(7, 4), dpi=150, layout="constrained")[1]
    colours = dict(zip(dict.fromkeys(values[:1] for values, _ in each), cycle(COLOURS)))
    dashes = dict(zip(dict.fromkeys(values[1:] for values, _ in each), cycle(_DASHES)))
    lines = []
    for values, rows in each:
        rows = rows[rows["n_participants"] >= MIN_SHARE_OF_PEOPLE * rows["n_participants"].max()]
        colour, label = colours[values[:1]], ", ".join(map(str, values))
        lines += ax.plot("time_ms", "mean", data=rows, c=colour, ls=dashes[values[1:]], label=label)
        low, high = rows["ci_low"], rows["ci_high"]
        if dv in ("looks", "interpolated"):
            low, high = low.clip(0, 1), high.clip(0, 1)
        ax.fill_between(rows["time_ms"], low, high, color=colour, alpha=0.15, linewidth=0)
    if curves["time_ms"].min() < 0:
        ax.axvline(0, color=GREY, linewidth=0.6)
    for row in clusters[clusters["significant"]].itertuples() if clusters is not None else ():
        ax.axvspan(row.start_ms, row.end_ms, 0.005, 0.025, color=INK, linewidth=0)
    if keys:
        legend = ax.legend(lines, [str(line.get_label()) for line in lines], title=", ".join(keys))
        for text in (*legend.get_texts(), legend.get_title()):
            text.set_parse_math(False)
    ax.set(xlabel="Time from stimulus onset (ms)", ylabel=_MEASURES.get(dv, dv))
    ax.margins(x=0)
    return ax
