"""The saccades section: how soon the first saccade began, and whether it went the right way."""

import pandas as pd

from analysis.features.first_saccade import MIN_LATENCY_MS
from analysis.report.blocks import Finding
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError


def run(context: Context) -> Findings:
    """Describe each task. A model of ``saccade_latency_ms`` or ``saccade_correct`` tests them."""
    trials = context.viewing.astype({"saccade_correct": float})
    if not trials["saccade_correct"].count():
        raise UnsupportedError("It takes saccades, and a target among several images.")
    trials = trials[trials.groupby("task")["saccade_correct"].transform("count") > 0]
    latency_ms = trials["saccade_latency_ms"]
    measures = {
        "correct_share": trials["saccade_correct"],
        "correct_latency_ms": latency_ms.where(trials["saccade_correct"] == 1),
        "error_latency_ms": latency_ms.where(trials["saccade_correct"] == 0),
        "anticipation_share": (latency_ms < MIN_LATENCY_MS).where(latency_ms.notna()).astype(float),
    }
    people = pd.DataFrame(measures).groupby([trials["task"], trials["participant"]]).mean()
    table = (
        people.groupby("task").mean().assign(n=trials.groupby("task")["saccade_correct"].count())
    )
    sentences = [
        f"In {task}, {row.correct_share:.0%} of the first saccades went the right way"
        + f", after {row.correct_latency_ms:.0f} ms" * bool(row.correct_share)
        + "."
        for task, row in table.iterrows()
    ]
    # A study that names its places asks where gaze goes. In a search that is a side issue.
    minor = not context.dataset.placements["name"].count()
    finding = Finding(" ".join(sentences), figure="saccade_latencies", minor=minor)
    tables = {"saccade_summary": table.reset_index(), "saccade_participants": people.reset_index()}
    return Findings(tables, [finding])
