"""The areas section: each category's measures and transitions beside chance, and reading."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from analysis.dataset.layout import REGION, is_word
from analysis.dataset.schema import TRIAL_KEY
from analysis.features.chance import DRAWS, stimulus_names
from analysis.features.dwell import MEASURES, AreaGaze
from analysis.features.word_measures import MEASURES as WORD_MEASURES
from analysis.report.blocks import Block, Finding, Heading, Paragraph, Plot, Table
from analysis.report.style import COLOURS, GREY, INK, new_figure, short
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError, exploratory_p
from analysis.stats import apa
from analysis.stats.corrections import corrected
from analysis.stats.default import default_test
from analysis.stats.rows import UntestableError
from stimuli_tools.common.seeds import generator

MAX_KINDS = 12
MIN_WORDS = 3
MIN_SHARE = 0.01
"""Where no area draws more, as when gaze is held on a dot, there is nothing to tell."""
FEW_UNITS = 6
SHUFFLES = 9999
MAX_WORDS = 30
_CHANCE = (
    f"Chance is what an area gets when the same person's gaze from up to {DRAWS} other stimuli is "
    "laid on it. That allows for its size and place, and for habits such as looking at the centre. "
    "An area that has the same place in every stimulus therefore always equals its chance."
)
_CAPTIONS = {
    "area_summary": "Each measure: the mean of the participants, in the trials that have the area",
    "area_tests": "Exploratory: the share of dwell against chance. p is the larger of that of a "
    "mixed model, and that of swapping gaze between stimuli",
    "area_transitions": "Moves between areas, in the mean trial that has areas",
}


def run(context: Context) -> Findings:
    """Measure the analysed trials by category, or else by the areas' names."""
    areas = context.areas.merge(context.viewing[TRIAL_KEY])
    if areas.empty:
        raise UnsupportedError("No analysed trial has both gaze and an area of interest.")
    findings, others = Findings(), areas[~is_word(areas) & (areas["category"] != REGION)]
    if len(others):
        findings = _kinds(others, context)
    words = areas[is_word(areas)]
    # A price or a digit is a text too, but nobody reads along it.
    texts = words.groupby([*TRIAL_KEY, "phase", "image"], dropna=False)
    words = words[texts["aoi"].transform("size") >= MIN_WORDS]
    if len(words):
        findings.tables["reading_summary"] = table = _reading(words)
        findings.summary += _reading_in_words(table.iloc[0], words, context.viewing)
    if not findings.tables:
        raise UnsupportedError("The only areas are single words, which areas.csv measures.")
    return findings


def _kinds(areas: pd.DataFrame, context: Context) -> Findings:
    per = "category" if areas["category"].notna().any() else "aoi"
    gaze = context.measurements.area_gaze(per)
    names = areas[per].value_counts(sort=False).sort_index()
    names = names.sort_values(ascending=False, kind="stable").index
    table = gaze.measures(chance=True).reset_index(drop=True)
    about = context.viewing[[*TRIAL_KEY, *context.unit_columns]].set_index(TRIAL_KEY)
    looks = table[~gaze.shown["is_lone"]].join(about, on=TRIAL_KEY, how="inner")
    looks = looks[looks[per].isin(names[:MAX_KINDS])].assign(area=looks[per])
    if looks["phase"].nunique() > 1 and context.gaze.layout.has_several_phases:
        looks["area"] += " (" + looks["phase"] + ")"
    draws = pd.DataFrame({number: draw["dwell_share"] for number, draw in enumerate(gaze.draws)})
    tests, notes = dwell_tests(looks, draws, context)
    means = _means(looks)
    tables = {
        "areas_with_chance": table,
        "area_summary": means,
        "area_participants": _of_participants(looks),
        "area_tests": tests,
        "area_transitions": _transitions(gaze, looks, names[MAX_KINDS:]),
    }
    if len(names) > MAX_KINDS:
        notes.append(
            f"Of {len(names)} kinds of area, the {MAX_KINDS} commonest are shown. Give the areas "
            "categories to pool them."
        )
    if per == "category" and (without := areas["category"].isna().sum()):
        notes.append(f"{without:,} rows of areas.csv have no category, and are not shown here.")
    shares = means[means["measure"] == "dwell_share"].set_index("area")
    summary = _in_words(shares, tests, context)
    return Findings({name: rows for name, rows in tables.items() if len(rows)}, summary, notes)


def _of_participants(looks: pd.DataFrame) -> pd.DataFrame:
    each = looks.groupby(["area", "participant"])
    return each[["dwell_share", "chance_dwell_share", "size_share"]].mean().reset_index()


def _means(looks: pd.DataFrame) -> pd.DataFrame:
    """A row for each area and measure: the mean of the participants' means."""
    columns = [*MEASURES, *(f"chance_{name}" for name in MEASURES), "size_share"]
    people = looks.groupby(["area", "participant"])[columns].mean().groupby("area")
    means, spreads, counts = people.mean(), people.std(), looks.groupby("area")[MEASURES].count()
    rows = [
        {"area": area, "measure": name, "mean": means.at[area, name]}
        | {"chance": means.at[area, f"chance_{name}"]}
        | {"by_size": means.at[area, "size_share"] if name == "dwell_share" else float("nan")}
        | {"sd_of_participants": spreads.at[area, name], "n": counts.at[area, name]}
        for area in means.sort_values("dwell_share", ascending=False, kind="stable").index
        for name in dict.fromkeys(["dwell_share", *MEASURES])
    ]
    return pd.DataFrame([row for row in rows if row["n"]])


def _transitions(gaze: AreaGaze, looks: pd.DataFrame, rare: pd.Index) -> pd.DataFrame:
    """Moves in the mean trial that has areas."""
    trials = looks.dropna(subset="fixation_count")[TRIAL_KEY].drop_duplicates()
    moves = gaze.transitions(chance=True).merge(trials)
    moves = moves[~moves["from"].isin(rare) & ~moves["to"].isin(rare)]
    totals = moves.groupby(["from", "to"])[["count", "chance_count"]].sum(min_count=1)
    return (totals / len(trials)).set_axis(["per_trial", "chance"], axis=1).reset_index()


def _in_words(shares: pd.DataFrame, tests: pd.DataFrame, context: Context) -> list[str]:
    if not shares["mean"].max() >= MIN_SHARE:
        return []
    if tests.empty:
        parts = [f"{row['mean']:.0%} on {name}" for name, row in shares[:4].iterrows()]
        caveat = "Chance is unknown: it takes the places of areas and gaze, and several stimuli."
        text = f"Of the viewing time, people spent {', '.join(parts)}."
        return [Finding(text, figure="area_shares", caveat=caveat, table="area_summary")]
    findings: list[str] = []
    ranked = tests.sort_values(["significant", "excess_share"], key=abs, ascending=False)
    told = max(1, ranked["significant"].sum())
    for test in ranked[:told].itertuples():
        share, chance, size = shares.loc[test.area, ["mean", "chance", "by_size"]]
        verdict = "not significantly different from"
        if test.significant:
            verdict = "more than" if test.excess_share > 0 else "less than"
        p = apa.p_value(test.p_adjusted, "adjusted p")
        text = (
            f"Where it was shown, '{test.area}' drew {_percent(share)} of the fixation time, "
            f"{verdict} the {_percent(chance)} that its size and place draw by chance ({p})."
        )
        text += f" It covers {_percent(size)} of those scenes." if size > 0 else ""
        few = ""
        if not test.significant and min(test.n_stimuli, test.n_participants) < FEW_UNITS:
            counts = f"{test.n_participants} participants and {test.n_stimuli} of the stimuli"
            few = f"It rests on only {counts}, so little could show."
        findings.append(_claim(text, test, few))
    if others := ", ".join(f"'{name}'" for name in ranked["area"][told:]):
        text = f"Not significantly different from chance: {others}."
        findings.append(_claim(text, next(ranked[told:].sort_values("p").itertuples())))
    return findings


def _claim(text: str, test: Any, caveat: str = "") -> Finding:
    return Finding(
        text,
        figure="area_shares",
        caveat=caveat,
        significant=test.significant,
        measure=f"dwell_share of {test.area}",
        predictor="chance",
        estimate=test.excess_share,
        p=test.p_adjusted,
        table="area_tests",
        row=test.Index,
    )


def _percent(share: float) -> str:
    return f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def _reading(words: pd.DataFrame) -> pd.DataFrame:
    """Means of the participants' means: of all words, and of the target words."""
    words = words.astype(dict.fromkeys(WORD_MEASURES, float))
    words = words.rename(columns={"dwell_ms": "total_time_ms"})
    words["total_time_ms"] = words["total_time_ms"].where(words["fixation_count"] > 0)
    groups = {"all": words, "target": words[words["is_target_word"].fillna(False)]}
    columns = ["total_time_ms", *WORD_MEASURES]
    return pd.DataFrame(
        {"words": name, **rows.groupby("participant")[columns].mean().mean(), "n": len(rows)}
        for name, rows in groups.items()
        if len(rows)
    )


def _reading_in_words(means: pd.Series, words: pd.DataFrame, trials: pd.DataFrame) -> list[str]:
    if pd.isna(means["gaze_duration_ms"]):
        return []
    skipped = f"Readers skipped {means['skipped']:.0%} of the words."
    if words["x_px"].isna().all():
        skipped = (
            "Of the words that the file names, which somebody fixated at some time, readers first "
            f"skipped {means['skipped']:.0%}."
        )
    text = (
        f"{skipped} On the others, the first pass took "
        f"{means['gaze_duration_ms']:.0f} ms, and {means['regression_out']:.0%} ended in a "
        "regression."
    )
    doubtful, caveat = trials["line_doubtful"].sum(), ""
    if doubtful:
        caveat = (
            f"In {doubtful} of {len(trials)} trials it is doubtful which line was read. Check "
            "those with line_doubtful in features.csv in the viewer."
        )
    return [Finding(text, caveat=caveat, figure="reading_words", table="reading_summary", row=0)]


def dwell_tests(
    looks: pd.DataFrame, draws: pd.DataFrame, context: Context
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each ``area``, and why others have none. `draws` has a column for each draw.

    The mixed model allows for people and images, but takes their effects to be normal. Shares of
    a few small areas are far from that, so a finding must also hold when stimuli swap their gaze.
    """
    settings, rows, notes = context.settings.statistics, [], []
    attribute = context.paradigm.attribute_column
    looks = looks.assign(excess=looks["dwell_share"] - looks["chance_dwell_share"])
    for name, own in looks.dropna(subset="excess").groupby("area"):
        try:
            test = default_test(own, "excess", attribute=attribute, alpha=settings.alpha).iloc[0]
        except UntestableError as reason:
            notes.append(f"{name}: not tested against chance, as {reason}")
            continue
        shares = own[["dwell_share"]].join(draws).groupby(stimulus_names(own)).mean()
        p_stimuli = _swapped_p(shares.to_numpy(float), test["estimate"], context.seed)
        rows.append(
            {"area": name, "excess_share": test["estimate"]}
            | test[["ci_low", "ci_high", "df", "n", "n_participants"]].to_dict()
            | {"n_stimuli": len(shares), "p_model": test["p"], "p_stimuli": p_stimuli}
            | {"p": max(test["p"], p_stimuli), "model": test["model"]}
        )
    if not rows:
        return pd.DataFrame(), notes
    table = pd.DataFrame(rows)
    table["p_adjusted"] = exploratory_p(corrected(table["p"], settings.correction))
    return table.assign(significant=table["p_adjusted"] < settings.alpha), notes


def _swapped_p(shares: np.ndarray, direction: float, seed: int) -> float:
    """Two-sided. A row is a stimulus: its own gaze, and then the borrowed, which chance equals."""
    rng, totals = generator(seed, "swapped gaze"), np.zeros(SHUFFLES)
    for row in shares:
        totals += rng.choice(row[~np.isnan(row)] - row[0], SHUFFLES)
    as_far = np.count_nonzero(np.sign(direction) * totals >= -1e-12)
    return min(1, 2 * (1 + as_far) / (1 + SHUFFLES))


def draw(findings: Findings, context: Context) -> list[Block]:
    tables = findings.tables
    blocks: list[Block] = []
    if "area_summary" in tables:
        people = tables["area_participants"]
        caption = "The share of dwell in each kind of area. Bars are means, and dots participants."
        blocks += [Heading("Dwell and visits"), Plot("area_shares", _shares(people), caption)]
        if people["chance_dwell_share"].count():
            blocks.append(Paragraph(_CHANCE))
        for name in (name for name in _CAPTIONS if name in tables):
            shown = tables[name].drop(columns="model", errors="ignore").dropna(axis=1, how="all")
            blocks.append(Table(name, shown, _CAPTIONS[name], folded=name != "area_summary"))
    if "reading_summary" in tables:
        words = context.areas.merge(context.viewing[TRIAL_KEY])
        means = (
            "Means of the participants. Times are of the words that have them. Skipped and the "
            "regressions are shares"
        )
        blocks += [
            Heading("Reading"),
            Plot(
                "reading_words",
                _words(words),
                f"Means by the word's place, for up to {MAX_WORDS} words and as far as a quarter "
                "of the texts go.",
            ),
            Table("reading_summary", tables["reading_summary"], means),
        ]
    return blocks


def _shares(people: pd.DataFrame) -> Figure:
    means = people.groupby("area").mean(numeric_only=True).sort_values("dwell_share")
    figure, axes = new_figure(7, 1.2 + 0.4 * len(means))
    y = pd.Series(np.arange(len(means)), means.index)
    axes.barh(y, means["dwell_share"], 0.6, color=COLOURS[5], label="Observed")
    axes.plot(people["dwell_share"], people["area"].map(y), ".", color=COLOURS[0], alpha=0.6)
    marks = {"chance_dwell_share": ("By chance", INK), "size_share": ("By size alone", GREY)}
    for name, (label, colour) in marks.items():
        if means[name].count():
            style = ":" if name == "size_share" else "-"
            axes.vlines(means[name], y - 0.38, y + 0.38, colour, style, label=label, zorder=3)
    axes.set_yticks(y, [short(name) for name in means.index])
    axes.set(xlabel="Share of dwell", xlim=(0, None), ylim=(-0.6, len(means) - 0.4))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _words(words: pd.DataFrame) -> Figure:
    counts = words["word_number"].value_counts()
    usual = counts.index[(counts >= counts.max() / 4) & (counts.index <= MAX_WORDS)]
    each = words[words["word_number"].isin(usual)].groupby("word_number")
    figure, grid = new_figure(8, 2.6, 1, 2, sharex=True)
    durations = {"gaze_duration_ms": "Gaze duration", "go_past_ms": "Go-past time"}
    shares = {"skipped": "Skipped", "regression_out": "Left by a regression"}
    for axes, names, unit in zip(grid, (durations, shares), ("ms", "Share"), strict=True):
        for name, label in names.items():
            means = each[name].mean().astype(float)
            axes.plot(means.index, means, "o-", markersize=3, label=label)
        axes.set(xlabel="Word", ylabel=unit, ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return figure
