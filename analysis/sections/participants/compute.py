"""The participants section: who took part, and a summary of each."""

import pandas as pd

from analysis.features.exclusion import is_main
from analysis.sections.context import Context
from analysis.sections.findings import Findings
from analysis.sections.statistics.designs import demographics
from analysis.stats.rows import is_quantity

MAX_PAGES = 200
AGE_BAND_YEARS = 5
NOT_GIVEN = "not given"


def run(context: Context) -> Findings:
    """Sum up everyone, excluded or not, and count the included by background and gender."""
    trials = context.all_trials.astype({"rating": float})
    people = trials.drop_duplicates("participant").set_index("participant")
    main = trials[is_main(trials)]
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
    answers = demographics(people)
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
