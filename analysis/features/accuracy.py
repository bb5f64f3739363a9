"""The accuracy that holds for each trial: that of the last validation before it."""

import pandas as pd


def validation_errors(calibrations: pd.DataFrame) -> pd.DataFrame:
    """One row for each validation and eye, in order, with its mean error as ``accuracy_deg``."""
    points = calibrations.dropna(subset="error_deg").fillna({"recording": "", "eye": ""})
    each = points.groupby(["participant", "validation", "recording", "eye"], dropna=False)
    return each.agg(
        tracker_ms=("tracker_ms", "min"), accuracy_deg=("error_deg", "mean")
    ).reset_index()


def trial_accuracy(trials: pd.DataFrame, eye: pd.Series, calibrations: pd.DataFrame) -> pd.Series:
    """Mean error in degrees of each trial's eye; NaN for a participant without a validation.

    Clocks of different recordings cannot be compared. A trial with no earlier validation in its
    own recording therefore gets the participant's last one that is not known to come later.
    """
    ours = trials[["participant", "recording", "tracker_onset_ms"]].assign(eye=eye)
    pairs = ours.reset_index(names="row").merge(
        validation_errors(calibrations), on="participant", suffixes=("", "_validated")
    )
    same_file = pairs["recording"].fillna("") == pairs["recording_validated"]
    later = same_file & (pairs["tracker_ms"] > pairs["tracker_onset_ms"])
    other_eye = pairs["eye"].notna() & (pairs["eye_validated"] != "")
    other_eye &= pairs["eye"] != pairs["eye_validated"]
    pairs = pairs.assign(same_file=same_file)[~later & ~other_eye]
    best = pairs.sort_values(["same_file", "validation"]).groupby("row")["accuracy_deg"].last()
    return best.reindex(trials.index)
