"""Draws the statistics section."""

import pandas as pd

from analysis.report.blocks import Block, Heading, Paragraph, Plot, Table
from analysis.sections.context import Context
from analysis.sections.findings import Findings
from analysis.sections.statistics import charts, model_page, summary
from analysis.sections.statistics.compute import comparisons
from analysis.sections.statistics.hypotheses import Results, primary_feature
from analysis.stats import apa
from analysis.stats.corrections import CORRECTION_NAMES

_BOX_KEY = "Boxes hold the middle half and whiskers 80%; the line is the median, the dot the mean."
_TEST = ["estimate", "ci_low", "ci_high", "f", "df", "p", "p_adjusted", "n", "n_dropped"]
_RANK_TABLES = {
    "kruskal_wallis": (
        "The Kruskal-Wallis test, which takes trials to be independent",
        ["feature", "h", "df", "p", "p_adjusted", "epsilon_squared", "ci_low", "ci_high", "n"],
    ),
    "mann_whitney": (
        "The Mann-Whitney test, on one mean for each participant",
        ["feature", "u", "z", "p", "p_adjusted", "r", "ci_low", "ci_high", "n1", "n2"],
    ),
}


def draw(findings: Findings, context: Context) -> list[Block]:
    blocks, context = model_page.draw(findings), context.same_stretch
    if "confounds" in findings.tables:
        blocks += _confounds(findings.tables["confounds"])
    if findings.tables.keys() & {"statistics", *_RANK_TABLES}:
        blocks += [Heading("How the tests are made"), Paragraph(_method(context))]
    for name, comparison in comparisons(context).items():
        results = Results(name, findings, context)
        if any(len(results.rows(table)) for table in ("statistics", *_RANK_TABLES)):
            default = draw_demographics if name == "demographics" else draw_groups
            blocks.append(
                Heading(
                    comparison.title if comparison.planned else f"{comparison.title} (exploratory)"
                )
            )
            if comparison.method:
                blocks.append(Paragraph(comparison.method))
            blocks += (comparison.draw or default)(results)
    agreement = findings.tables.get("rater_agreement")
    if agreement is not None:
        caption = "Intraclass correlations, for the people who rated the same images"
        shown = agreement.drop(columns="apa").dropna(axis="columns", how="all")
        blocks += [
            Heading("Agreement between raters"),
            Paragraph(summary.agreement(agreement)),
            Table("rater_agreement", shown, caption, folded=True),
        ]
    return blocks


def _confounds(table: pd.DataFrame) -> list[Block]:
    caption = (
        "The lowest and the highest mean over the conditions. A confound differs if it goes with "
        "the predictor in these trials, by its ranks, and within participants if it can. One that "
        "the data do not tell is not listed."
    )
    return [Heading("What else differs between the conditions"), Table("confounds", table, caption)]


def _method(context: Context) -> str:
    settings = context.settings.statistics
    return (
        "Conclusions rest on the default test: a mixed model that allows for trials that share a "
        "participant or an image, and holds time on the task and the design's version "
        "constant; for the pupil, also luminance and gaze position. Rank tests stand beside it, "
        f"for comparison only. A planned test of {primary_feature(context)}, the primary "
        f"feature, has the level {settings.alpha:g} to itself. All others are exploratory: "
        f"their adjusted p has the {CORRECTION_NAMES[settings.correction]} correction for all of "
        "them together, and allows for the other sections that explore. The CSV files give each "
        "result as a sentence, with its model."
    )


def draw_groups(results: Results, *, with_effects: bool = True, caution: str = "") -> list[Block]:
    """Many features against one predictor, by both tests."""
    name, tests = results.name, results.rows("statistics")
    blocks: list[Block] = [Paragraph(text) for text in results.primary("statistics").get("apa", [])]
    blocks += [
        Paragraph(f"The model: {row.model}. {row.notes}")
        for row in results.primary("statistics").itertuples()
    ]
    alpha = results.context.settings.statistics.alpha
    for row in results.primary("statistics").itertuples():
        if pd.notna(row.p_ranks) and (row.p < alpha) != (row.p_ranks < alpha):
            p = apa.p_value(row.p_ranks)
            blocks.append(Paragraph(f"On ranks the same test gives {p}, so extreme trials matter."))
    for table in _RANK_TABLES:
        sentences = results.primary(table).get("apa", [])
        blocks += [Paragraph(f"{_RANK_TABLES[table][0]}: {text}") for text in sentences]
    descriptives = results.rows("descriptives")
    if len(descriptives):
        found = tests[tests["significant"]].sort_values("p")["feature"] if len(tests) else []
        described = list(descriptives["feature"])
        wanted = dict.fromkeys([primary_feature(results.context), *found])
        features = [feature for feature in wanted if feature in described] or described[:1]
        unit = "Participants' means" if len(results.rows("mann_whitney")) else "Trials"
        caption = f"{unit}, for the main feature and the clearest significant ones. {_BOX_KEY}"
        caption = f"{caption} {caution}".rstrip()
        blocks.append(Plot(f"statistics_{name}", charts.boxes(descriptives, features), caption))
    if len(tests) and with_effects and tests["p"].count():
        blocks.append(_forest(name, tests))
    return blocks + result_tables(results, ["feature", "contrast"]) + _pairs(results)


def _forest(name: str, tests: pd.DataFrame) -> Plot:
    contrast = tests["contrast"].iloc[0]
    scale = f"{contrast}, in standard deviations"
    if contrast == f"per unit of {tests['predictor'].iloc[0]}":
        scale = f"Standardised slope on {tests['predictor'].iloc[0]}"
    elif tests["contrast"].nunique() > 1:
        scale = "The clearest difference between two groups, in standard deviations"
    caption = (
        "The default test of each feature. Filled dots are significant: a planned test by itself, "
        "and the exploratory ones after their correction. The intervals are not corrected."
    )
    return Plot(f"statistics_{name}_effects", charts.forest(tests, scale), caption)


def result_tables(results: Results, first: list[str], folded: bool = True) -> list[Block]:
    blocks: list[Block] = []
    tests = results.rows("statistics")
    if len(tests):
        names = [name for name in first if name == first[0] or tests[name].nunique(False) > 1]
        caption = "The default test"
        if tests["contrast"].nunique() == 1:
            caption += f": {tests['contrast'].iloc[0]}"
        blocks.append(Table("statistics", tests[[*names, *_TEST]], caption, folded))
    for table, (caption, columns) in _RANK_TABLES.items():
        rows = results.rows(table)
        if len(rows):
            blocks.append(Table(table, rows[columns], caption, folded=True))
    return blocks


def _pairs(results: Results) -> list[Block]:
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
        if len(rows := results.primary(table)) > 1
    ]


def draw_demographics(results: Results) -> list[Block]:
    tests = results.rows("statistics")
    sentences = list(tests[tests["significant"]]["apa"]) or [
        f"The rating did not go significantly with any of: {', '.join(tests['predictor'])}."
    ]
    blocks: list[Block] = [Paragraph(text) for text in sentences]
    return blocks + result_tables(results, ["predictor", "contrast"])
