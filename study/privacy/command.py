"""``gazelab release``: publish one statistic under differential privacy."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from study.cli import console, options

if TYPE_CHECKING:
    from analysis.privacy.ledger import Ledger

_WHAT, _BUDGETS, _TABLE, _LEDGER = "What to publish", "Budgets", "A table of your own", "Ledger"
_FROM_SETTINGS = "from the settings"


def _option(panel: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **more)


def command(
    context: typer.Context,
    data: Annotated[
        Path,
        typer.Argument(metavar="DATA", help="A study, a dataset, or a table (CSV, TSV or xlsx)."),
    ],
    query: Annotated[str | None, _option(_WHAT, "count, mean, median, min or heatmap.")] = None,
    column: Annotated[str | None, _option(_WHAT, "A column, or a feature of the trials.")] = None,
    equals: Annotated[
        list[str] | None, _option(_WHAT, "Count the rows with this value. Can be repeated.")
    ] = None,
    bounds: Annotated[
        tuple[float, float] | None,
        _option(_WHAT, "Public limits of a mean, median or minimum.", metavar="LOW HIGH"),
    ] = None,
    step: Annotated[float, _option(_WHAT, "Distance between the possible answers.")] = 1.0,
    task: Annotated[str | None, _option(_WHAT, "Use this task's trials alone.")] = None,
    stimulus: Annotated[str | None, _option(_WHAT, "Use this stimulus's trials alone.")] = None,
    grid: Annotated[
        tuple[int, int] | None,
        _option(
            _WHAT,
            "A heat map's cells.",
            metavar="COLUMNS ROWS",
            show_default="as many as the budgets can bear",
        ),
    ] = None,
    mechanism: Annotated[
        str | None,
        _option(
            _WHAT,
            "exponential (laplace for a mean or heat map), sample, threshold or minimum.",
            show_default="exponential or laplace",
        ),
    ] = None,
    threshold: Annotated[
        float | None, _option(_WHAT, "The ε at which sample and threshold run.")
    ] = None,
    out: Annotated[
        Path | None,
        _option(_WHAT, "A new CSV file for the result.", show_default="beside the ledger"),
    ] = None,
    budgets: Annotated[
        str | None, _option(_BUDGETS, "ratings, gaze or cautious_gaze.", show_default="ratings")
    ] = None,
    epsilon: Annotated[float | None, _option(_BUDGETS, "One budget for all instead.")] = None,
    mapping: Annotated[
        str | None, _option(_BUDGETS, "How a rating becomes an ε.", show_default=_FROM_SETTINGS)
    ] = None,
    eps_min: Annotated[float | None, _option(_BUDGETS, "ε of the most private rating.")] = None,
    eps_max: Annotated[float | None, _option(_BUDGETS, "ε of the safest rating.")] = None,
    unit: Annotated[
        str, _option(_BUDGETS, "Protect each whole participant, or only each trial (row).")
    ] = "participant",
    participant_column: Annotated[
        str | None, _option(_TABLE, "Whose each row is.", show_default="participant")
    ] = None,
    rating_column: Annotated[str | None, _option(_TABLE, "Ratings; 1 is very private.")] = None,
    levels: Annotated[
        int | None, _option(_TABLE, "Levels of those ratings.", min=2, max=1000, show_default="7")
    ] = None,
    epsilon_column: Annotated[str | None, _option(_TABLE, "Public budgets, one a row.")] = None,
    ledger: Annotated[
        Path | None, _option(_LEDGER, "Its folder. A table needs one; a study has its own.")
    ] = None,
    cap: Annotated[
        float | None, _option(_LEDGER, "The most ε ever to spend on one participant.")
    ] = None,
    dry_run: Annotated[
        bool, _option(_LEDGER, "Give its cost and error, and spend nothing.", "--dry-run")
    ] = False,
    force: Annotated[
        bool, _option(_LEDGER, "Spend even on a result that is mostly noise.", "--force")
    ] = False,
    show_ledger: Annotated[
        bool, _option(_LEDGER, "List what has been spent, and release nothing.", "--show-ledger")
    ] = False,
    settings: options.SettingsFile = None,
) -> None:
    """Publish a statistic or a heat map with secure noise, and charge it to the ledger."""
    from study.privacy.files import find_ledger
    from study.privacy.release import release

    if show_ledger:
        _show_ledger(find_ledger(data, ledger, settings))
        return
    # Each option has the name of its parameter of `release`.
    given = {name: value for name, value in context.params.items() if value is not None}
    del given["show_ledger"]
    given.setdefault("query", "")
    result = release(**given)
    console.out.print(repr(result))
    if dry_run:
        if result.advice:
            console.out.print(f"{result.advice} As it is, it needs --force.")
        console.conclude("This was a dry run: nothing was computed, and nothing was spent.")
    elif result.files:
        console.conclude(f"Wrote {' and '.join(map(str, result.files))}, with the full terms.")
    else:
        console.out.print(" ".join(result.terms))
        if not isinstance(result.value, float | None):
            console.out.print("\n".join(",".join(map(str, row)) for row in result.value))
        console.fail_with(["The result is paid for and could not be saved. Copy it from above."])


def _show_ledger(ledger: "Ledger") -> None:
    from analysis.privacy.guarantee import rounded_up

    entries = ledger.entries()
    if not entries:
        console.conclude(f"Nothing has been released yet: {ledger.folder} holds no ledger.")
        return
    for entry in entries:
        console.out.print(f"{entry.time:%Y-%m-%d %H:%M} UTC  {entry.mechanism}  {entry.statistic}")
    formats: dict[Any, Any] = {"spent": rounded_up, "left": "{:.4g}".format}
    console.out.print(ledger.balances().to_string(index=False, formatters=formats))
    console.conclude(
        f"The cap is {entries[-1].cap:g} a participant. No single trial has spent more than "
        f"{rounded_up(sum(entry.trial_epsilon for entry in entries))}."
    )
