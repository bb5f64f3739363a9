"""The gaze section: what each stimulus drew, and which stimuli and trials are pictured."""

import numpy as np
import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.selection import stimulus_of
from analysis.report.blocks import Finding
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError
from stimuli_tools.common.seeds import generator

HEAT_MAPS = 12
SEARCH_HEAT_MAPS = 4
SCANPATHS = 8
CONTRASTED_IMAGES = 4


def run(context: Context) -> Findings:
    """Sum up each stimulus, and pick what to picture by rule rather than by eye."""
    trials = pd.concat([context.viewing, context.search]).drop_duplicates(TRIAL_KEY)
    placed = context.fixations.dropna(subset=["x_px", "y_px"])[TRIAL_KEY].drop_duplicates()
    trials = trials.merge(placed)
    if trials.empty:
        raise UnsupportedError("No included main trial has a fixation with a position.")
    trials["stimulus"] = stimulus_of(trials)
    viewing = trials.merge(context.viewing[TRIAL_KEY])
    search = trials[~trials["task"].isin(viewing["task"])]
    rng = generator(context.seed, "pictures")
    drawn = [rows.sample(frac=1, random_state=rng) for rows in (viewing, search)]
    from_search = min(len(search), SCANPATHS // 4)
    pictured = {
        "heat_maps": _spread_over_ratings(viewing, HEAT_MAPS),
        "search_heat_maps": _spread_over_ratings(search, SEARCH_HEAT_MAPS),
        "scanpaths": pd.concat([drawn[0][: SCANPATHS - from_search], drawn[1][:from_search]]),
        "differences": _disagreeing(viewing) if context.rates_privacy else viewing[:0],
    }
    columns = ["figure", *TRIAL_KEY, "stimulus", "attribute", "rating"]
    listed = pd.concat([rows.assign(figure=name)[columns] for name, rows in pictured.items()])
    findings = Findings({"gaze_by_stimulus": _by_stimulus(trials), "gaze_pictured": listed})
    if viewing["fixation_duration_mean_ms"].count():
        count, duration_ms = viewing[["fixation_count", "fixation_duration_mean_ms"]].mean()
        text = f"The mean trial had {count:.1f} fixations of {duration_ms:.0f} ms."
        findings.summary = [Finding(text, figure="gaze_scanpaths", minor=True)]
    if not context.dataset.image_files():
        findings.notes.append("The dataset has no image files, so gaze is drawn on a blank screen.")
    elif missing := context.dataset.images["file"].count() - len(context.dataset.image_files()):
        findings.notes.append(f"{missing} image files were not found, and are drawn as blanks.")
    return findings


def _by_stimulus(trials: pd.DataFrame) -> pd.DataFrame:
    each = trials.astype({"rating": float}).groupby(["task", "stimulus"])
    table = each.agg(
        attribute=("attribute", "first"),
        n=("trial", "size"),
        rating_mean=("rating", "mean"),
        rating_sd=("rating", "std"),
        fixation_count=("fixation_count", "mean"),
        fixation_duration_mean_ms=("fixation_duration_mean_ms", "mean"),
        private_dwell_share=("private_dwell_share", "mean"),
    )
    return table.reset_index()


def _spread_over_ratings(trials: pd.DataFrame, count: int) -> pd.DataFrame:
    """The trials of `count` well-viewed stimuli, from the most private to the safest."""
    stimuli = trials.groupby("stimulus")["rating"].agg(["size", "mean"])
    stimuli = stimuli[stimuli["size"] >= stimuli["size"].nlargest(count).min() / 2]
    stimuli = stimuli.sort_values("mean", kind="stable")
    places = np.linspace(0, len(stimuli) - 1, min(count, len(stimuli))).round().astype(int)
    return stimuli.index[places].to_frame(index=False).merge(trials)[trials.columns]


def _disagreeing(trials: pd.DataFrame) -> pd.DataFrame:
    """The same images of one attribute, as seen by the two people who rated it most differently."""
    rated = trials[trials["is_private"].fillna(True)].dropna(subset=["rating", "stimulus"])
    means = rated.groupby(["attribute", "participant"])["rating"].mean().groupby("attribute")
    for attribute in (means.max() - means.min()).sort_values(ascending=False, kind="stable").index:
        ranked = means.get_group(attribute).sort_values(kind="stable").index
        first, last = (
            rated[(rated["attribute"] == attribute) & (rated["participant"] == person)]
            .drop_duplicates("stimulus")
            .set_index("stimulus", drop=False)
            for _, person in ranked[[0, -1]]
        )
        shared = first.index.intersection(last.index).sort_values()[:CONTRASTED_IMAGES]
        if len(ranked) > 1 and len(shared):
            return pd.concat([first.loc[shared], last.loc[shared]], ignore_index=True)
    return trials[:0]
