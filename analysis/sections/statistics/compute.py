"""The statistics section: every comparison, by the default test and by a rank test."""

from collections import defaultdict
from contextlib import suppress

import pandas as pd

from analysis.features.table import FEATURES
from analysis.report.blocks import Finding
from analysis.sections import confounds
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError, exploratory_p
from analysis.sections.statistics import answers, own_models, summary
from analysis.sections.statistics.hypotheses import (
    Comparison,
    Hypothesis,
    demographic_hypotheses,
    label_hypotheses,
    primary_feature,
    same_image_hypotheses,
)
from analysis.stats.agreement import rater_agreement
from analysis.stats.corrections import corrected
from analysis.stats.default import DefaultModel
from analysis.stats.nuisances import ORDER
from analysis.stats.rows import UntestableError
from stimuli_tools.common.seeds import generator

MIN_TRIALS = 4
MAX_PAIRED_GROUPS = 12


def comparisons(context: Context) -> dict[str, Comparison]:
    """What is tested in this study, by its name in statistics.csv."""
    found = {
        "label": Comparison(
            f"Gaze and {context.label}",
            label_hypotheses,
            planned=context.asks_label,
            details=_label_pairs,
        ),
        "same_image": Comparison(
            "The same image, rated differently",
            same_image_hypotheses,
            planned=context.asks_label,
            method="This test uses only the part of each rating that neither the image nor the "
            "participant explains. So no property of an image and no habit of a person can "
            "produce it.",
        ),
    }
    found |= context.paradigm.comparisons()
    found.setdefault("demographics", Comparison("Ratings and background", demographic_hypotheses))
    return found


def run(context: Context) -> Findings:
    """Fit the user's models as they are written, and make each of the `comparisons`."""
    own, compared = own_models.run(context), context.same_stretch
    has_conditions = context.viewing[context.label].nunique() > 1
    try:
        findings = _usual_tests(primary_feature(compared), compared)
    except UnsupportedError as error:
        if not own.summary and not (context.asks_label and has_conditions):
            raise
        findings = Findings(notes=[] if own.summary else [str(error)])
    tests = findings.tables.get("statistics", pd.DataFrame(columns=["comparison"]))
    # Without any feature of gaze, it is for the time course to answer.
    is_unanswered = "label" not in set(tests["comparison"]) and context.measure_names
    if is_unanswered and context.asks_label and not own.summary:
        reason = Finding(
            findings.notes[0], planned=True, significant=False, predictor=context.label
        )
        findings.summary.insert(0, reason)
    if has_conditions:
        _add_confounds(findings, context)
    tables = own.tables | findings.tables
    if "confounds" in own.tables and "confounds" in findings.tables:
        both = [own.tables["confounds"], findings.tables["confounds"]]
        tables["confounds"] = pd.concat(both, ignore_index=True)
    return Findings(tables, own.summary + findings.summary, own.notes + findings.notes)


def _add_confounds(findings: Findings, context: Context) -> None:
    """Add the table of what else differs with the label, and what the tests did about it."""
    held, compared = "Held constant", context.same_stretch
    done = dict.fromkeys(confounds.OF_SESSION, held)
    done |= dict.fromkeys([confounds.LUMINANCE, *confounds.POSITION], f"{held} for the pupil")
    done |= dict.fromkeys(confounds.PLACEMENT, "Balanced for the classifiers")
    done[confounds.MESSAGE] = f"{held} in all that counts time from it"
    done[ORDER] = f"{held} for the features. The finding on a time course says if it was there"
    done[confounds.LOSS] = "A finding must hold with and without it. Blinks are not explored"
    done[confounds.LENGTH] = "Nothing, as the label is itself a feature"
    if compared is not context:
        done[confounds.LENGTH] = f"Features are measured {compared.window_in_words}"
        findings.notes.append(
            f"The conditions' trials differ in length, so the default tests measure "
            f"{compared.window_in_words}, and leave out the "
            f"{len(context.viewing) - len(compared.viewing)} trials that were shorter."
        )
    table = confounds.confound_table(context.viewing, context.label, context, done)
    if len(table):
        findings.tables["confounds"] = table.assign(test="default")[["test", *table]]


def _usual_tests(primary: str, context: Context) -> Findings:
    if len(context.viewing) < MIN_TRIALS:
        raise UnsupportedError(
            f"It needs {MIN_TRIALS} included main trials, and there are {len(context.viewing)}."
        )
    findings, pieces = Findings(), defaultdict(list)
    asked = comparisons(context)
    for name, comparison in asked.items():
        title = comparison.title
        try:
            hypotheses = comparison.hypotheses(context)
        except UnsupportedError as reason:
            if name == "label" and not context.asks_label:
                findings.notes.append(
                    f"Nothing was asked. Name a column with --label{context.label_examples}."
                )
            elif name == "label" or name in context.paradigm.comparisons():
                findings.notes.append(f"{title}: not tested, as {reason}")
            continue
        tables, refusals = _compare(name, comparison, hypotheses, context)
        for stem, table in tables.items():
            pieces[stem].append(table)
        findings.notes += [_refusal(title, *item) for item in refusals.items()]
    if not pieces.keys() & {"statistics", "kruskal_wallis", "mann_whitney"}:
        raise UnsupportedError(findings.notes[0])
    findings.tables = {stem: pd.concat(parts, ignore_index=True) for stem, parts in pieces.items()}
    for stem, table in findings.tables.items():
        if "finding" in table:
            findings.tables[stem] = _concluded(table, context)
    tests = findings.tables.get("statistics")
    if tests is not None:
        findings.summary = summary.summarise(tests, asked, context)
        findings.notes += summary.cautions(tests, asked, context)
    _add_agreement(findings, context)
    findings.notes += _notes_on_features(primary, context)
    return findings


def _compare(
    name: str, comparison: Comparison, hypotheses: list[Hypothesis], context: Context
) -> tuple[dict[str, pd.DataFrame], answers.Refusals]:
    settings = context.settings.statistics
    pieces = defaultdict(list)
    refusals: answers.Refusals = defaultdict(list)
    for hypothesis in hypotheses:
        default, refused = answers.default_tests(hypothesis, context)
        for reason, features in refused.items():
            refusals[f"against {hypothesis.subject}, because {reason}"] += features
        tables = answers.rank_tests(
            hypothesis, settings, generator(context.seed, "bootstrap", name)
        )
        tables["statistics"] = default
        if hypothesis.rank_test:
            tables["descriptives"] = answers.descriptives(hypothesis)
        if comparison.details:
            tables |= comparison.details(hypothesis, context)
        for stem, table in tables.items():
            if not table.empty:
                pieces[stem].append(table)
    tables = {stem: pd.concat(parts, ignore_index=True) for stem, parts in pieces.items()}
    for table in tables.values():
        if "finding" in table:
            is_asked = table["feature"].isin(
                comparison.planned_features or [primary_feature(context)]
            )
            table["planned"] = is_asked & table.get("is_claim", True) & comparison.planned
        table.insert(0, "comparison", name)
    return tables, refusals


def _label_pairs(hypothesis: Hypothesis, context: Context) -> dict[str, pd.DataFrame]:
    """The default test of each pair of the label's values, for the primary feature."""
    data, label, feature = hypothesis.data, hypothesis.predictor, primary_feature(context)
    if not 2 < data[label].nunique() <= MAX_PAIRED_GROUPS:
        return {}
    data = data.assign(**confounds.confounds_of(data, context).drop(columns=label, errors="ignore"))
    try:
        pairs = DefaultModel(
            data.astype({label: "category"}),
            feature,
            label,
            attribute=context.paradigm.attribute_column,
            nuisances=confounds.nuisances_of(feature, is_gaze=False, around=None),
            alpha=context.settings.statistics.alpha,
        ).pairs()
    except UntestableError:  # The default test's own note gives the reason.
        return {}
    pairs.insert(0, "feature", feature)
    return {"statistics_pairs": pairs}


def _concluded(table: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Correct a table's tests for their number, and put each result into words.

    A planned comparison stands by itself. All exploratory default tests are corrected together, and
    must hold on ranks too: so small a p is where a skewed feature misleads the model most. The
    tests that only describe, rank tests among them, are corrected within their comparison.
    """
    settings = context.settings.statistics
    is_claim = table.get("is_claim", pd.Series(False, table.index))
    explored = table[is_claim & ~table["planned"]]
    families = table.groupby(["comparison", "planned", is_claim])["p"]
    adjusted = families.transform(corrected, settings.correction)
    if explored["p"].count():
        p = explored["p"].clip(lower=explored["p_ranks"])
        adjusted[explored.index] = exploratory_p(corrected(p, settings.correction))
    table.insert(list(table).index("p") + 1, "p_adjusted", adjusted)
    table["significant"] = adjusted < settings.alpha
    table["finding"] = table["finding"].where(table["significant"], table["otherwise"])
    sentences = [answers.sentence(row) for row in table.itertuples()]
    return table.drop(columns=["otherwise", "apa"]).assign(apa=sentences)


def _add_agreement(findings: Findings, context: Context) -> None:
    """Add a row for each block in which several people rated the same images."""
    rows = []
    viewing = context.viewing if context.has_blocks else context.viewing.assign(block=None)
    for block, trials in viewing.groupby("block", dropna=False):
        with suppress(UntestableError):
            rows.append(rater_agreement(trials).assign(block=block))
    if rows:
        findings.tables["rater_agreement"] = pd.concat(rows, ignore_index=True)
        findings.summary.append(summary.agreement(findings.tables["rater_agreement"]))


def _notes_on_features(primary: str, context: Context) -> list[str]:
    chosen, notes = context.settings.statistics.primary_feature, []
    if primary != chosen:
        notes.append(f"{chosen} is missing or constant, so {primary} is planned instead.")
    constant = [name for name in FEATURES if context.viewing[name].nunique() == 1]
    if constant:
        notes.append(f"Not tested, as they never vary: {', '.join(constant)}.")
    return notes


def _refusal(title: str, reason: str, features: list[str]) -> str:
    names = ", ".join(features) if len(features) <= 3 else f"{len(features)} features"
    return f"{title}: no default test of {names} {reason}"
