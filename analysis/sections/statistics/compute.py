"""The statistics section: every comparison, by the default test and by the paper's."""

from collections import defaultdict
from contextlib import suppress

import pandas as pd

from analysis.features.table import FEATURES
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError
from analysis.sections.statistics import answers, designs
from analysis.sections.statistics.hypotheses import COMPARISONS, Hypothesis, primary_feature
from analysis.stats import apa
from analysis.stats.corrections import corrected
from analysis.stats.crossed import crossed_pairs
from analysis.stats.rows import UntestableError
from stimuli_tools.common.seeds import generator

MIN_TRIALS = 4
MAX_PAIRED_GROUPS = 12
_FEW_DF = 4
_SIDES = {
    "regions": ("on private regions", "elsewhere"),
    "experts": ("in experts", "in non-experts"),
}


def run(context: Context) -> Findings:
    """Test gaze against the label, regions, expertise and repetition. See docs/statistics.md."""
    primary = primary_feature(context)
    if len(context.viewing) < MIN_TRIALS:
        raise UnsupportedError(
            f"It needs {MIN_TRIALS} included main trials, and there are {len(context.viewing)}."
        )
    findings, pieces = Findings(), defaultdict(list)
    for name, (title, ask) in COMPARISONS.items():
        try:
            hypotheses = ask(context)
        except UnsupportedError as reason:
            findings.notes.append(f"{title}: not tested, as {reason}")
            continue
        tables, refusals = _compare(name, hypotheses, context)
        for stem, table in tables.items():
            pieces[stem].append(table)
        findings.notes += [_refusal(title, *item) for item in refusals.items()]
    if not pieces.keys() & {"statistics", "kruskal_wallis", "mann_whitney"}:
        raise UnsupportedError(findings.notes[0])
    findings.tables = {stem: pd.concat(parts, ignore_index=True) for stem, parts in pieces.items()}
    tests = findings.tables.get("statistics")
    if tests is None or "label" not in set(tests["comparison"]):
        findings.summary = findings.notes[:1]  # Why the main hypothesis has no answer.
    if tests is not None:
        findings.summary += _summary(tests, primary, context)
        findings.notes += _cautions(tests, context)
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
        default, refused = answers.default_tests(hypothesis, settings.alpha)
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
    if hypothesis.paper or (name == "habituation" and not hypothesis.covariate):
        tables["descriptives"] = answers.descriptives(hypothesis)
    if name == "label" and 2 < data[hypothesis.predictor].nunique() <= MAX_PAIRED_GROUPS:
        feature, alpha = primary_feature(context), context.settings.statistics.alpha
        with suppress(UntestableError):  # The default test's own note gives the reason.
            pairs = crossed_pairs(data, feature, hypothesis.predictor, alpha=alpha)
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
    table["planned"] = planned & (comparison in ("label", "regions", "experts"))
    table["significant"] = table["p"].where(table["planned"], adjusted) < settings.alpha
    sentences = [answers.sentence(row) for row in table.itertuples()]
    return table.drop(columns=["finding", "otherwise", "apa"]).assign(apa=sentences)


def _summary(tests: pd.DataFrame, primary: str, context: Context) -> list[str]:
    leads = tests[tests["feature"] == primary].drop_duplicates("comparison").set_index("comparison")
    sentences = []
    if "label" in leads.index:
        lead = leads.loc["label"]
        sentences.append(lead.apa.rpartition(", adjusted p")[0] + "." if lead.planned else lead.apa)
    for row in leads[leads.index.isin(_SIDES)].itertuples():
        these, those = _SIDES[row.Index]
        claim = f"was {'higher' if row.estimate > 0 else 'lower'} {these} than {those}"
        if not row.significant:
            claim = f"did not differ significantly {these} and {those}"
        subject = "It" if sentences else designs.describe(primary)
        sentences.append(f"{subject} {claim} ({apa.p_value(row.p)}).")
    if len(adjusted := tests.loc[tests["comparison"] == "label", "p_adjusted"]):
        found = (adjusted < context.settings.statistics.alpha).sum()
        sentences.append(
            f"After correction, {found} of {len(adjusted)} features varied with {context.label}."
        )
    if len(rows := tests[(tests["comparison"] == "habituation") & tests["covariate"].isna()]):
        changes = [
            f"{designs.describe(row.feature).lower()} {'rose' if row.estimate > 0 else 'fell'}"
            for row in rows[rows["significant"]].itertuples()
        ]
        changed = " and ".join(changes) or "nothing changed significantly"
        sentences.append(f"As attributes repeated, {changed}.")
    return sentences


def _cautions(tests: pd.DataFrame, context: Context) -> list[str]:
    trials, notes = designs.trial_table(context), []
    if trials["participant"].nunique() == 1:
        notes.append("There is one participant, so the results say nothing about other people.")
    if trials["target_image"].isna().all():
        notes.append(
            "The trials name no stimulus, so the default test allows for participants only. If "
            "stimuli were shared, import again with --column stimulus=YOUR_COLUMN."
        )
    for name, df in tests.groupby("comparison", sort=False)["df"].median().items():
        if df < _FEW_DF:
            notes.append(
                f"{COMPARISONS[name][0]}: there are few participants or images ({df:.1f} degrees "
                "of freedom), so only a very large effect can show."
            )
    return notes


def _constant_features(context: Context) -> list[str]:
    return [name for name in FEATURES if context.viewing[name].nunique() == 1]


def _refusal(title: str, reason: str, features: list[str]) -> str:
    names = ", ".join(features) if len(features) <= 3 else f"{len(features)} features"
    return f"{title}: no default test of {names} {reason}"
