"""The participants section: who took part, and a page for each."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from analysis.dataset.selection import stimulus_of
from analysis.features.exclusion import is_main, loss_of_eye
from analysis.plot.scenes import ScenePlotter
from analysis.report.blocks import Block, Heading, Paragraph, Plot, Table
from analysis.report.page import FinishedPlot, Page
from analysis.report.style import (
    COLOURS,
    FAINT,
    GREY,
    PANEL_COLUMNS,
    RenderedFigure,
    finish,
    new_figure,
    panels,
    report_style,
    short,
)
from analysis.sections.context import Context
from analysis.sections.findings import Findings
from analysis.sections.gaze import scanpath_key, trial_title
from analysis.stats.rows import is_quantity
from stimuli_tools.common.errors import counted

MAX_PAGES = 200
AGE_BAND_YEARS = 5
NOT_GIVEN = "not given"
MAX_BARS = 30
_PER_TRIAL = {"fixation_duration_mean_ms": "Mean fixation (ms)", "data_loss": "Data loss (share)"}


def run(context: Context) -> Findings:
    """Sum up everyone, excluded or not, and count the included by background and gender."""
    trials = context.all_trials.astype({"rating": float})
    people = trials.drop_duplicates("participant").set_index("participant")
    main = _main_trials(context)
    each = main.groupby("participant")
    viewing = context.viewing.astype({"rating": float}).groupby("participant")
    measures = {
        "trials": each.size().reindex(people.index, fill_value=0),
        "trials_excluded": each["excluded"].sum().reindex(people.index, fill_value=0),
        "data_loss": each["data_loss"].mean(),
        "rating_mean": viewing["rating"].mean(),
        "fixation_count": viewing["fixation_count"].mean(),
        "fixation_duration_mean_ms": viewing["fixation_duration_mean_ms"].mean(),
        "exclusion_reasons": each["exclusion_reason"].agg(lambda r: "; ".join(r.dropna().unique())),
    }
    answers = context.backgrounds.reindex(people.index).dropna(axis="columns", how="all")
    summary = people[["source", "block"]].join(answers).assign(**measures)
    findings = Findings({"participant_summary": summary.reset_index()})
    included = answers[summary["trials"] > summary["trials_excluded"]]
    if included.empty:
        findings.notes.append("No included participant's background is known.")
    else:
        findings.tables["demographics"] = _counts(included)
    if len(summary) > MAX_PAGES:
        findings.notes.append(f"Only the first {MAX_PAGES} participants have a page.")
    return findings


def _main_trials(context: Context) -> pd.DataFrame:
    """With the data loss that the quality section gives, and that exclusions go by."""
    trials = context.all_trials
    return trials.assign(data_loss=loss_of_eye(trials))[is_main(trials)]


def _counts(answers: pd.DataFrame) -> pd.DataFrame:
    texts = answers.apply(_as_text)
    gender = texts.get("gender", pd.Series(NOT_GIVEN, texts.index)).rename("gender")
    counts = {name: texts.groupby([texts[name].rename("answer"), gender]).size() for name in texts}
    return pd.concat(counts, names=["question"]).reset_index(name="n")


def _as_text(answers: pd.Series) -> pd.Series:
    if answers.name == "age" and is_quantity(answers):
        bands = answers.astype(float) // AGE_BAND_YEARS * AGE_BAND_YEARS
        answers = bands.map(lambda a: f"{a:g} to {a + AGE_BAND_YEARS - 1:g}", "ignore")
    return answers.astype("str").fillna(NOT_GIVEN)


def draw(findings: Findings, context: Context) -> list[Block | Page]:
    people = findings.tables["participant_summary"]
    blocks: list[Block | Page] = []
    if "demographics" in findings.tables:
        counts = findings.tables["demographics"]
        blocks += [
            Heading("Who took part"),
            Plot("demographics", _demographics(counts), "Included participants."),
            Table("demographics", counts, "Participants by background and gender", folded=True),
        ]
    shown = people.drop(columns="exclusion_reasons").dropna(axis=1, how="all")
    blocks += [
        Heading("Each participant"),
        Table("participant_summary", shown, "One row for each participant", folded=True),
    ]
    return blocks + _pages(people.head(MAX_PAGES), context)


def _pages(people: pd.DataFrame, context: Context) -> list[Page]:
    scenes, trials = context.scenes, _main_trials(context)
    trials = trials.assign(stimulus=stimulus_of(trials))
    own = dict(list(trials.groupby("participant")))
    names = [name for name in people["participant"] if name in own]
    info = context.dataset.info
    is_on_scale = trials["rating"].dropna().isin(range(1, info.scale.levels + 1)).all()
    usual = _shares(trials, info.scale.levels) if is_on_scale else None
    titles = dict(context.paradigm.value_names)
    paint = partial(_portrait, usual=usual, titles=titles, simulated=info.simulated)
    pieces = [(own[name], scenes.of_participant(name)) for name in names]
    pictures = dict(zip(names, context.workers.map(paint, pieces, "Pages"), strict=True))
    pages = []
    for number, (_, person) in enumerate(people.iterrows(), start=1):
        name = person["participant"]
        page: list[Block | FinishedPlot] = [Paragraph(_introduction(person))]
        if name in pictures:
            caption = f"Main trials of {name}; excluded ones are crosses."
            if own[name]["fixation_count"].sum():
                caption += f" {scanpath_key(own[name])}"
            page.append(FinishedPlot(f"participant_{number:03}_{name}", pictures[name], caption))
        pages.append(Page(name, page))
    return pages


def _demographics(counts: pd.DataFrame) -> Figure:
    tables = {
        question: rows.pivot_table("n", "answer", "gender", "sum", fill_value=0)
        for question, rows in counts.groupby("question", sort=False)
    }
    genders = counts.groupby("gender")["n"].sum().nlargest(len(COLOURS) - 1).index
    tallest = min(MAX_BARS, max(len(table) for table in tables.values()))
    size_in = min(9, 3 * len(tables)), 1.2 + 0.17 * tallest
    figure, grid = new_figure(*size_in, 1, len(tables), squeeze=False)
    for axes, (question, table) in zip(grid[0], tables.items(), strict=True):
        table = table.loc[table.sum(axis=1).nlargest(MAX_BARS).index]
        if question == "age":
            table = table.sort_index(key=lambda ages: ages.str.zfill(len("100 to 104")))
        others = table.drop(columns=genders, errors="ignore").sum(axis=1)
        table = table.reindex(columns=genders, fill_value=0)
        table = table.assign(**{"other answers": others}) if others.any() else table
        places, left = np.arange(len(table)), np.zeros(len(table))
        for colour, (_, values) in zip(COLOURS, table.items(), strict=False):
            axes.barh(places, values, 0.75, left, color=colour)
            left = left + values.to_numpy()
        axes.set_yticks(places, [short(answer, 18) for answer in table.index])
        axes.set(
            title=str(question).capitalize(), xlabel="Participants", ylim=(tallest - 0.4, -0.6)
        )
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    if len(genders) > 1:
        names = [short(gender, 18) for gender in table]
        figure.legend(axes.containers, names, loc="outside lower center", ncols=len(names))
    return figure


def _introduction(person: pd.Series) -> str:
    facts = [counted(person["trials"], "main trial")]
    if person["trials_excluded"]:
        facts[0] += (
            f", of which {person['trials_excluded']} excluded ({person['exclusion_reasons']})"
        )
    templates = {
        "block": "block {}",
        "source": "source: {}",
        "data_loss": "{:.1%} data loss",
        "rating_mean": "mean rating {:.2f}",
        "fixation_count": "{:.1f} fixations a trial",
        "fixation_duration_mean_ms": "{:.0f} ms a fixation",
    }
    facts += [
        text.format(person[name]) for name, text in templates.items() if pd.notna(person[name])
    ]
    return "; ".join(facts) + "."


def _portrait(
    piece: tuple[pd.DataFrame, ScenePlotter],
    usual: pd.Series | None,
    titles: Mapping[str, str],
    simulated: bool,
) -> RenderedFigure:
    """One participant's figure. `usual` holds everyone's share of each rating."""
    own, scenes = piece
    painters = [partial(_course, trials=own, column=c) for c in _PER_TRIAL if own[c].count()]
    if usual is not None and own["rating"].count():
        painters.insert(0, partial(_ratings, own=_shares(own, len(usual)), usual=usual))
    seen = own[own["fixation_count"] > 0]
    if len(seen):
        painters.append(partial(scenes.heat_map, trials=own, title="All fixations"))
        count = min(len(seen), 2 * PANEL_COLUMNS - len(painters))
        for row in np.linspace(0, len(seen) - 1, count).round().astype(int):
            trial = seen.iloc[[row]]
            painters.append(partial(scenes.scanpath, trial=trial, title=trial_title(trial, titles)))
    with report_style():
        figure, grid = panels(max(len(painters), 1))
        for axes, paint in zip(grid, painters, strict=False):
            paint(axes)
    if len(painters) == 2 * PANEL_COLUMNS:
        # Fixed margins fit this grid, and halve the time that a hundred pages take.
        figure.set_layout_engine(None)
        figure.subplots_adjust(0.045, 0.01, 0.995, 0.915, wspace=0.22, hspace=0.5)
    return finish(figure, simulated=simulated, as_bitmap=True)  # A quarter of the size.


def _shares(trials: pd.DataFrame, levels: int) -> pd.Series:
    shares = trials["rating"].value_counts(normalize=True).astype(float)
    return shares.reindex(range(1, levels + 1), fill_value=0)


def _ratings(axes: Axes, own: pd.Series, usual: pd.Series) -> None:
    axes.bar(usual.index, usual, 0.9, color=FAINT)
    axes.bar(own.index, own, 0.45, color=COLOURS[0])
    axes.set(title="Ratings (everyone in grey)", xlabel="Rating", xticks=list(own.index))
    axes.yaxis.set_major_locator(MaxNLocator(3))


def _course(axes: Axes, trials: pd.DataFrame, column: str) -> None:
    for colour, (task, rows) in zip(COLOURS, trials.groupby("task"), strict=False):
        kept, left_out = rows[~rows["excluded"]], rows[rows["excluded"]]
        axes.plot(kept["trial"], kept[column], ".", ms=3.5, color=colour)
        axes.plot(left_out["trial"], left_out[column], "x", ms=4, color=GREY)
        if trials["task"].nunique() > 1:
            place = 1, 0.93 - 0.1 * COLOURS.index(colour)
            axes.text(
                *place, short(task, 14), size=7, c=colour, ha="right", transform=axes.transAxes
            )
    axes.set(title=_PER_TRIAL[column], xlabel="Trial", ylim=(0, 1.3 * trials[column].max() or 1))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(3))
