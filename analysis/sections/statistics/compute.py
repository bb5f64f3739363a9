"""The statistics section: every comparison, by the default test and by the paper's."""

from collections import defaultdict
from contextlib import suppress

import pandas as pd

from analysis.features.table import FEATURES
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError
from analysis.sections.statistics import answers, own_models, summary
from analysis.sections.statistics.hypotheses import COMPARISONS, Hypothesis, primary_feature
from analysis.stats.agreement import rater_agreement
from analysis.stats.corrections import corrected
from analysis.stats.default import DefaultModel
from analysis.stats.rows import UntestableError
from stimuli_tools.common.seeds import generator

MIN_TRIALS = 4
MAX_PAIRED_GROUPS = 12


def run(context: Context) -> Findings:
    """Test gaze against the label, regions, expertise and repetition."""
    primary, own = primary_feature(context), own_models.run(context)
    try:
        findings = _usual_tests(primary, context)
    except UnsupportedError:
        if not own.summary:
            raise
        return own
    if "label" not in findings.tables.get("statistics", {}).get("comparison", pd.Series()).array:
        # Why the main question has no answer, unless the user asked another.
        findings.summary[:0] = [] if own.summary else findings.notes[:1]
    return Findings(own.tables | findings.tables, own.summary + findings.summary, findings.notes)


def _usual_tests(primary: str, context: Context) -> Findings:
    if len(context.viewing) < MIN_TRIALS:
        raise UnsupportedError(
            f"It needs {MIN_TRIALS} included main trials, and there are {len(context.viewing)}."
        )
    findings, pieces = Findings(), defaultdict(list)
    is_about_privacy = context.names_privacy and context.viewing["rating"].notna().any()
    for name, (title, ask) in COMPARISONS.items():
        try:
            hypotheses = ask(context)
        except UnsupportedError as reason:
            if name == "label" or is_about_privacy:
                findings.notes.append(f"{title}: not tested, as {reason}")
            continue
        tables, refusals = _compare(name, hypotheses, context)
        for stem, table in tables.items():
            pieces[stem].append(table)
        findings.notes += [_refusal(title, *item) for item in refusals.items()]
    if not pieces.keys() & {"statistics", "kruskal_wallis", "mann_whitney"}:
        raise UnsupportedError(findings.notes[0])
    findings.tables = {stem: pd.concat(parts, ignore_index=True) for stem, parts in pieces.items()}
    if (tests := findings.tables.get("statistics")) is not None:
        findings.summary = summary.summarise(tests, primary, context)
        findings.notes += summary.cautions(tests, context)
    if len(agreement := _agreement(context)):
        findings.tables["rater_agreement"] = agreement
        findings.summary.append(summary.agreement(agreement))
    if primary != (chosen := context.settings.statistics.primary_feature):
        findings.notes.append(f"{chosen} is missing or constant, so {primary} leads instead.")
    if constant := _constant_features(context):
        findings.notes.append(f"Not tested, as they never vary: {', '.join(constant)}.")
    return findings


def _compare(
    name: str, hypotheses: list[Hypothesis], context: Context
) -> tuple[dict[str, pd.DataFrame], answers.Refusals]:
    settings = context.settings.statistics
    pieces = defaultdict(list)
    refusals: answers.Refusals = defaultdict(list)
    for hypothesis in hypotheses:
        default, refused = answers.default_tests(
            hypothesis, primary_feature(context), settings.alpha, context.workers
        )
        for reason, features in refused.items():
            refusals[f"against {hypothesis.subject}, because {reason}"] += features
        tables = answers.paper_tests(
            hypothesis, settings, generator(context.seed, "bootstrap", name)
        )
        tables |= {"statistics": default} | _details(name, hypothesis, context)
        for stem, table in tables.items():
            if not table.empty:
                pieces[stem].append(table)
    tables = {stem: pd.concat(parts, ignore_index=True) for stem, parts in pieces.items()}
    for stem, table in tables.items():
        if "finding" in table:
            tables[stem] = _concluded(table, name, context)
        tables[stem].insert(0, "comparison", name)
    return tables, refusals


def _details(name: str, hypothesis: Hypothesis, context: Context) -> dict[str, pd.DataFrame]:
    """What a hypothesis has beyond its tests."""
    data, tables = hypothesis.data, {}
    if hypothesis.paper or (name == "habituation" and not hypothesis.covariates):
        tables["descriptives"] = answers.descriptives(hypothesis)
    if name == "label" and 2 < data[hypothesis.predictor].nunique() <= MAX_PAIRED_GROUPS:
        feature, alpha = primary_feature(context), context.settings.statistics.alpha
        with suppress(UntestableError):  # The default test's own note gives the reason.
            groups = data.astype({hypothesis.predictor: "category"})
            pairs = DefaultModel(groups, feature, hypothesis.predictor, alpha=alpha).pairs()
            pairs.insert(0, "feature", feature)
            tables["statistics_pairs"] = pairs
    if name == "demographics" and hypothesis.predictor != "age":
        private = data[data["is_private"].fillna(True)]
        each = private.groupby(["attribute", private[hypothesis.predictor].rename("group")])
        means = each.agg(
            mean_rating=("rating", "mean"),
            n=("rating", "count"),
            n_participants=("participant", "nunique"),
        ).reset_index()
        means.insert(0, "predictor", hypothesis.predictor)
        tables["ratings_by_group"] = means.astype({"group": "str", "mean_rating": float})
    return tables


def _concluded(table: pd.DataFrame, comparison: str, context: Context) -> pd.DataFrame:
    """Correct across the comparison's tests, and put each result into words."""
    settings = context.settings.statistics
    # A test that is repeated with a covariate checks a finding, and is not a further chance of one.
    is_check = table["covariate"].notna() if "covariate" in table else [False] * len(table)
    adjusted = table["p"].groupby(pd.Series(is_check)).transform(corrected, settings.correction)
    table.insert(list(table).index("p") + 1, "p_adjusted", adjusted)
    planned = table["feature"] == settings.primary_feature
    table["planned"] = planned & (comparison in summary.PLANNED)
    table["significant"] = table["p"].where(table["planned"], adjusted) < settings.alpha
    table["finding"] = table["finding"].where(table["significant"], table["otherwise"])
    sentences = [answers.sentence(row) for row in table.itertuples()]
    return table.drop(columns=["otherwise", "apa"]).assign(apa=sentences)


def _agreement(context: Context) -> pd.DataFrame:
    """A row for each block in which several people rated the same images."""
    rows = {}
    viewing = context.viewing if context.has_blocks else context.viewing.assign(block=None)
    for block, trials in viewing.groupby("block", dropna=False):
        with suppress(UntestableError):
            rows[block] = rater_agreement(trials).assign(block=block)
    return pd.concat(rows.values(), ignore_index=True) if rows else pd.DataFrame()


def _constant_features(context: Context) -> list[str]:
    return [name for name in FEATURES if context.viewing[name].nunique() == 1]


def _refusal(title: str, reason: str, features: list[str]) -> str:
    names = ", ".join(features) if len(features) <= 3 else f"{len(features)} features"
    return f"{title}: no default test of {names} {reason}"
