"""Draws the statistics section, with the counterparts of the paper's Figures 4 and 5."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from analysis.report.blocks import Block, Heading, Paragraph, Plot, Table
from analysis.sections.context import Context
from analysis.sections.findings import Findings
from analysis.sections.gaze.draw import SCANPATH_KEY, scanpaths
from analysis.sections.statistics import charts, own_models, summary
from analysis.sections.statistics.designs import exposure_table
from analysis.sections.statistics.hypotheses import COMPARISONS, primary_feature
from analysis.stats import apa
from analysis.stats.corrections import CORRECTION_NAMES
from stimuli_tools.common.seeds import generator

_BOX_KEY = "Boxes hold the middle half and whiskers 80%; the line is the median, the dot the mean."
_TEST = ["estimate", "ci_low", "ci_high", "f", "df", "p", "p_adjusted", "n", "n_dropped"]
_METHODS = {
    "same_image": "This test uses only the part of each rating that neither the image nor the "
    "participant explains. So no property of an image and no habit of a person can produce it.",
    "regions": "Chance is what the same regions give when the participant's gaze from other images "
    "is laid on them, so it allows for their size and place. The rank test does not.",
}
_PAPER_TABLES = {
    "kruskal_wallis": (
        "The Kruskal-Wallis test, which takes trials to be independent",
        ["feature", "h", "df", "p", "p_adjusted", "epsilon_squared", "ci_low", "ci_high", "n"],
    ),
    "mann_whitney": (
        "The Mann-Whitney test, on one mean for each participant",
        ["feature", "u", "z", "p", "p_adjusted", "r", "ci_low", "ci_high", "n1", "n2"],
    ),
}


@dataclass(frozen=True)
class _Comparison:
    """One comparison's rows of the section's tables."""

    name: str
    findings: Findings
    context: Context

    def rows(self, table: str) -> pd.DataFrame:
        whole = self.findings.tables.get(table, pd.DataFrame(columns=["comparison", "feature"]))
        return whole[whole["comparison"] == self.name]

    def primary(self, table: str) -> pd.DataFrame:
        rows = self.rows(table)
        return rows[rows["feature"] == primary_feature(self.context)]


def draw(findings: Findings, context: Context) -> list[Block]:
    blocks = own_models.draw(findings)
    if findings.tables.keys() & {"statistics", *_PAPER_TABLES}:
        blocks += [Heading("How the tests are made"), Paragraph(_method(context))]
    for name, (title, _) in COMPARISONS.items():
        comparison = _Comparison(name, findings, context)
        if any(len(comparison.rows(table)) for table in ("statistics", *_PAPER_TABLES)):
            heading = f"Gaze and {context.label}" if name == "label" else title
            blocks += [Heading(heading), *_DRAWERS.get(name, _groups)(comparison)]
    if (agreement := findings.tables.get("rater_agreement")) is not None:
        caption = "Intraclass correlations, for the people who rated the same images"
        shown = agreement.drop(columns="apa").dropna(axis="columns", how="all")
        blocks += [
            Heading("Agreement between raters"),
            Paragraph(summary.agreement(agreement)),
            Table("rater_agreement", shown, caption, folded=True),
        ]
    return blocks


def _method(context: Context) -> str:
    settings = context.settings.statistics
    source = ", as in the Gaze3P paper," * context.is_about_privacy
    return (
        "Conclusions rest on the default test: a mixed model that allows for trials that share a "
        f"participant, an image or an attribute. Rank tests{source} stand beside it. Adjusted p "
        f"values have the {CORRECTION_NAMES[settings.correction]} correction within each "
        f"comparison. Only {settings.primary_feature}, the primary feature of the settings, is "
        f"judged by its own p value. Each comparison has the level {settings.alpha:g} to itself, "
        "so among several a false finding is likelier than that. The CSV files give each result as "
        "a sentence, with its model."
    )


def _groups(comparison: _Comparison) -> list[Block]:
    """Many features against one predictor, by both tests."""
    name, tests = comparison.name, comparison.rows("statistics")
    blocks: list[Block] = [
        Paragraph(text) for text in comparison.primary("statistics").get("apa", [])
    ]
    blocks += [
        Paragraph(f"The model: {row.model}. {row.notes}")
        for row in comparison.primary("statistics").itertuples()
    ]
    blocks += [Paragraph(_METHODS[name])] if name in _METHODS else []
    alpha = comparison.context.settings.statistics.alpha
    for row in comparison.primary("statistics").itertuples():
        if pd.notna(row.p_ranks) and (row.p < alpha) != (row.p_ranks < alpha):
            p = apa.p_value(row.p_ranks)
            blocks.append(Paragraph(f"On ranks the same test gives {p}, so extreme trials matter."))
    for table in _PAPER_TABLES:
        sentences = comparison.primary(table).get("apa", [])
        blocks += [Paragraph(f"{_PAPER_TABLES[table][0]}: {text}") for text in sentences]
    if len(descriptives := comparison.rows("descriptives")):
        found = tests[tests["significant"]].sort_values("p")["feature"] if len(tests) else []
        described = list(descriptives["feature"])
        wanted = dict.fromkeys([primary_feature(comparison.context), *found])
        features = [feature for feature in wanted if feature in described] or described[:1]
        unit = "Participants' means" if name == "experts" else "Trials"
        caption = f"{unit}, for the main feature and the clearest significant ones. {_BOX_KEY}"
        if name == "regions":
            caption += " Counts and times also depend on how large a region is."
        blocks.append(Plot(f"statistics_{name}", charts.boxes(descriptives, features), caption))
    if len(tests) and name != "regions":
        blocks.append(_forest(name, tests))
    return blocks + _tables(comparison, ["feature", "contrast"]) + _pairs(comparison)


def _forest(name: str, tests: pd.DataFrame) -> Plot:
    contrast = tests["contrast"].iloc[0]
    scale = f"{contrast}, in standard deviations"
    if contrast == f"per unit of {tests['predictor'].iloc[0]}":
        scale = f"Standardised slope on {tests['predictor'].iloc[0]}"
    elif tests["contrast"].nunique() > 1:
        scale = "The clearest difference between two groups, in standard deviations"
    caption = (
        "The default test of each feature. Filled dots are significant: the hypothesis by itself, "
        "the others after the correction across features. The intervals are not corrected "
        "across features."
    )
    return Plot(f"statistics_{name}_effects", charts.forest(tests, scale), caption)


def _tables(comparison: _Comparison, first: list[str], folded: bool = True) -> list[Block]:
    blocks: list[Block] = []
    if len(tests := comparison.rows("statistics")):
        names = [name for name in first if name == first[0] or tests[name].nunique(False) > 1]
        caption = "The default test"
        if tests["contrast"].nunique() == 1:
            caption += f": {tests['contrast'].iloc[0]}"
        blocks.append(Table("statistics", tests[[*names, *_TEST]], caption, folded))
    for table, (caption, columns) in _PAPER_TABLES.items():
        if len(rows := comparison.rows(table)):
            blocks.append(Table(table, rows[columns], caption, folded=True))
    return blocks


def _pairs(comparison: _Comparison) -> list[Block]:
    views = {
        "statistics_pairs": ("The default test", [*_TEST[:3], "t", *_TEST[4:-1]]),
        "dunn": ("Dunn's test", ["z", "p", "p_adjusted", "n1", "n2"]),
    }
    return [
        Table(
            table,
            rows[["group1", "group2", *columns]],
            f"{test} of each pair, for {rows['feature'].iloc[0]}, with Bonferroni's correction",
            folded=True,
        )
        for table, (test, columns) in views.items()
        if len(rows := comparison.primary(table)) > 1
    ]


def _blocks(comparison: _Comparison) -> list[Block]:
    text = (
        "Each block has its own participants and attributes, so the two cannot be told apart "
        f"between blocks. This is {primary_feature(comparison.context)} within each."
    )
    return [Paragraph(text), *_tables(comparison, ["block", "contrast"], folded=False)]


def _habituation(comparison: _Comparison) -> list[Block]:
    tests = comparison.rows("statistics")
    blocks: list[Block] = [Paragraph(text) for text in tests[tests["covariate"].isna()]["apa"]]
    caption = "Means and middle halves as an attribute is shown again."
    if comparison.context.is_about_privacy:
        caption += " Only private ones count, as in Figure 5 of the Gaze3P paper."
    figure = charts.courses(comparison.rows("descriptives"))
    blocks.append(Plot("statistics_habituation", figure, caption))
    if len(examples := _first_and_last(comparison.context)):
        caption = (
            "The first (top) and last (bottom) showing of an attribute, for participants and "
            f"attributes drawn at random. {SCANPATH_KEY}"
        )
        figure = scanpaths(comparison.context, examples, columns=len(examples) // 2)
        blocks.append(Plot("statistics_habituation_examples", figure, caption))
    text = "Rows with the covariate trial show what repetition adds to mere time on the task."
    return [*blocks, Paragraph(text), *_tables(comparison, ["feature", "covariate"])]


def _first_and_last(context: Context) -> pd.DataFrame:
    trials = exposure_table(context).sort_values("exposure")
    trials = trials[trials["fixation_count"] > 0]
    series = [rows for _, rows in trials.groupby(["participant", "task", "attribute"])]
    series = [rows for rows in series if len(rows) > 1]
    drawn = generator(context.seed, "habituation").permutation(len(series))[:4]
    return pd.concat([trials[:0], *(series[i].iloc[[end]] for end in (0, -1) for i in drawn)])


def _demographics(comparison: _Comparison) -> list[Block]:
    tests = comparison.rows("statistics")
    sentences = list(tests[tests["significant"]]["apa"]) or [
        f"The rating did not go significantly with any of: {', '.join(tests['predictor'])}."
    ]
    blocks: list[Block] = [Paragraph(text) for text in sentences]
    if len(means := comparison.rows("ratings_by_group")):
        context = comparison.context
        ratings = context.viewing["rating"]
        ends = (ratings.min(), ratings.max())
        caption = (
            "Mean rating of each attribute, from red (low) to blue (high). A cell may rest on one "
            "participant, and is blank if nobody of the group saw the attribute."
        )
        if context.names_privacy:
            ends = (1, context.dataset.info.scale.levels)
            caption += " Only private ones count, and 1 is very private, as in Figure 4 of Gaze3P."
        figure = charts.rating_grid(means, *ends)
        shown = means.drop(columns="comparison")
        blocks += [
            Plot("statistics_ratings_by_group", figure, caption),
            Table(
                "ratings_by_group", shown, "The means, with their numbers of trials", folded=True
            ),
        ]
    return blocks + _tables(comparison, ["predictor", "contrast"])


_DRAWERS: dict[str, Callable[[_Comparison], list[Block]]] = {
    "blocks": _blocks,
    "habituation": _habituation,
    "demographics": _demographics,
}
