"""The areas section: each category's measures and transitions beside chance, and reading."""

import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.features.dwell import MEASURES, AreaGaze
from analysis.features.reading import DURATIONS, FLAGS, is_word
from analysis.report.blocks import Finding
from analysis.sections.areas.against_chance import dwell_tests
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError
from analysis.stats import apa

MAX_KINDS = 12
MAX_HEADLINES = 3
FEW_UNITS = 6
_ABOUT = [*TRIAL_KEY, "target_image", "stimulus", "attribute"]


def run(context: Context) -> Findings:
    """Measure the analysed trials by category, or else by the areas' names."""
    areas = context.areas.merge(context.viewing[TRIAL_KEY])
    if areas.empty:
        raise UnsupportedError("No analysed trial has both gaze and an area of interest.")
    findings, others = Findings(), areas[~is_word(areas)]
    if len(others):
        findings = _kinds(others, context)
    if len(words := areas[is_word(areas)]):
        findings.tables["reading_summary"] = table = _reading(words)
        findings.summary += _reading_in_words(table.iloc[0])
    return findings


def _kinds(areas: pd.DataFrame, context: Context) -> Findings:
    per = "category" if areas["category"].notna().any() else "aoi"
    gaze = AreaGaze(context.gaze, context.all_trials["excluded"], per)
    names = areas[per].value_counts(sort=False).sort_index()
    names = names.sort_values(ascending=False, kind="stable").index
    table = gaze.measures(chance=True).reset_index(drop=True)
    looks = table.join(context.viewing[_ABOUT].set_index(TRIAL_KEY), on=TRIAL_KEY, how="inner")
    looks = looks[looks[per].isin(names[:MAX_KINDS])].assign(area=looks[per])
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
    """Private regions have their own test in the statistics, so there these findings are minor."""
    if tests.empty:
        parts = [f"{row['mean']:.0%} on {name}" for name, row in shares[:4].iterrows()]
        caveat = "Chance is unknown: it takes the places of areas and gaze, and several stimuli."
        text = f"Of the viewing time, people spent {', '.join(parts)}."
        return [Finding(text, figure="area_shares", caveat=caveat)] if parts else []
    findings: list[str] = []
    ranked = tests.sort_values(["significant", "excess_share"], key=abs, ascending=False)
    told = max(1, ranked["significant"].sum())
    for place, test in enumerate(ranked[:told].itertuples()):
        share, chance, size = shares.loc[test.area, ["mean", "chance", "by_size"]]
        verdict = "not significantly different from"
        if test.significant:
            verdict = "more than" if test.excess_share > 0 else "less than"
        p = apa.p_value(test.p_adjusted, "adjusted p" if len(tests) > 1 else "p")
        text = (
            f"Where it was shown, '{test.area}' drew {_percent(share)} of the fixation time, "
            f"{verdict} the {_percent(chance)} that its size and place draw by chance ({p})."
        )
        text += f" It covers {_percent(size)} of those scenes." if size > 0 else ""
        minor = place >= MAX_HEADLINES or bool(context.viewing["private_dwell_share"].count())
        few = ""
        if not test.significant and min(test.n_stimuli, test.n_participants) < FEW_UNITS:
            counts = f"{test.n_participants} participants and {test.n_stimuli} of the stimuli"
            few = f"It rests on only {counts}, so little could show."
        findings.append(Finding(text, figure="area_shares", caveat=few, minor=minor))
    if others := ", ".join(f"'{name}'" for name in ranked["area"][told:]):
        text = f"Not significantly different from chance: {others}."
        findings.append(Finding(text, figure="area_shares", minor=True))
    return findings


def _percent(share: float) -> str:
    return f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def _reading(words: pd.DataFrame) -> pd.DataFrame:
    """Means of the participants' means: of all words, and of the target words."""
    words = words.astype(dict.fromkeys(FLAGS, float)).rename(columns={"dwell_ms": "total_time_ms"})
    words["total_time_ms"] = words["total_time_ms"].where(words["fixation_count"] > 0)
    groups = {"all": words, "target": words[words["is_target_word"].fillna(False)]}
    columns = [*DURATIONS, "total_time_ms", *FLAGS]
    return pd.DataFrame(
        {"words": name, **rows.groupby("participant")[columns].mean().mean(), "n": len(rows)}
        for name, rows in groups.items()
        if len(rows)
    )


def _reading_in_words(means: pd.Series) -> list[str]:
    if pd.isna(means["gaze_duration_ms"]):
        return []
    text = (
        f"Readers skipped {means['skipped']:.0%} of the words. On the others, the first pass took "
        f"{means['gaze_duration_ms']:.0f} ms, and {means['regression_out']:.0%} ended in a "
        "regression."
    )
    return [Finding(text, figure="reading_words")]
