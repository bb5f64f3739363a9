"""A draft of the methods paragraph, from the reporting guideline of Dunn et al. (2023).

What the data do not say is left as a gap in square brackets, and is never filled by guessing.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

import pandas as pd

from analysis.dataset.sample_files import read_samples, sample_columns
from analysis.events.detect import DETECTORS
from analysis.events.settings import EventSettings
from analysis.features.courses import pupil_unit
from analysis.features.pupil import LATENCY_MS
from analysis.sections.context import Context
from stimuli_tools.common.errors import counted

GUIDELINE = "Dunn et al. (2023), doi:10.3758/s13428-023-02187-1"
GAP = "[to add: "


def checklist(context: Context, kept: pd.DataFrame, exclusions: str) -> pd.DataFrame:
    """A sentence for each of the guideline's 14 items, given the trials that are analysed."""
    dataset = context.dataset

    def told(key: str, what: str) -> str:
        return dataset.info.equipment.get(key, "").rstrip(". ") or _gap(what)

    rates = [f"{rate:g}" for rate in sorted(kept["rate_hz"].dropna().unique())]
    rate = _listed(rates if len(rates) < 4 else [f"{rates[0]} to {rates[-1]}"], "sampling rate")
    processing = _detection(context) + _durations(context) + _reading(context) + _pupil(context)
    versions = version_table(context)
    if len(versions):
        exclusions += f" {versions_in_words(versions)}"
    judged = "time that was analysed" if context.gaze.limits_ms else "stimulus"
    relaxed = dataset.info.equipment.get("relaxed")
    items = {
        "A1 Manufacturer and model": f"Gaze was recorded with: {told('model', 'tracker model')}.",
        "A2 Software and firmware": f"Its software was {told('software', 'versions')}.",
        "A3 Technology": f"The tracking method was {told('technology', 'tracking method')}.",
        "A4 Sampling frequency": f"It sampled at {rate} Hz.",
        "A5 Head restraint": f"Head restraint: {told('head_restraint', 'chin rest or none')}.",
        "A6 Eyes recorded": _eyes(context),
        "A7 Parameters recorded": _recorded(
            context, kept, told("pupil_measure", "area or diameter")
        ),
        "A8 Lighting": f"Lighting: {told('lighting', 'the light in the room')}.",
        "C1 Viewing distance": _screen(context),
        "A9 Calibration": f"Calibration: {told('calibration', 'method and number of points')}."
        + _validations(dataset.calibrations)
        + (f" The usual procedure was relaxed: {relaxed}." if relaxed else ""),
        "B1 Signal latencies": f"Signal latency: {told('latency', 'that of tracker and screen')}.",
        "A11 Processing steps": f"{processing} {exclusions}",
        "A10 Measurement uncertainty": _uncertainty(context, kept),
        "A12 Data loss": f"Data loss during the {judged}, blinks included, was "
        f"{_mean(kept, 'data_loss', '{:.1%}')}.",
    }
    return pd.DataFrame(
        {"item": item, "complete": GAP not in text, "text": text} for item, text in items.items()
    )


def draft(items: pd.DataFrame, context: Context) -> str:
    """The sentences in three paragraphs: apparatus, processing and quality."""
    paragraph = items["item"].str.startswith(("A11", "A10")).cumsum()
    text = "\n\n".join(items["text"].groupby(paragraph).agg(" ".join))
    if context.dataset.info.simulated:
        text = f"These data are simulated; nobody was recorded. {text}"
    return f"{text} This report follows {GUIDELINE}."


def _gap(what: str) -> str:
    return f"{GAP}{what}]"


def _listed(words: Iterable[str], what: str) -> str:
    return " or ".join(words) or _gap(what)


def _mean(kept: pd.DataFrame, column: str, form: str) -> str:
    means = kept.groupby("participant")[column].mean().dropna()
    if means.empty:
        return _gap("value")
    spread = f" (SD between participants {form.format(means.std())})" if len(means) > 1 else ""
    return form.format(means.mean()) + spread


def _uncertainty(context: Context, kept: pd.DataFrame) -> str:
    accuracy = _mean(kept, "accuracy_deg", "{:.2f}°")
    text = f"Accuracy in the last validation before a trial was {accuracy}."
    if not context.dataset.fixations["x_px"].count():
        return text
    rms, std = (_mean(kept, name, "{:.3f}°") for name in ("rms_s2s_deg", "std_deg"))
    return f"{text} Precision within fixations was {rms} as RMS-S2S and {std} as STD."


def _recorded(context: Context, kept: pd.DataFrame, pupil_measure: str) -> str:
    """Imported data may hold only the names of areas, or only the pupil."""
    parameters = []
    if context.dataset.fixations["x_px"].count():
        parameters.append("the position of gaze on the screen")
    elif len(context.areas):
        parameters.append("the area of interest that was looked at")
    if kept["pupil_mean"].count() or len(context.gaze.samples.pupil_course):
        parameters.append(f"pupil {pupil_measure}")
    return f"We recorded {' and '.join(parameters) or _gap('what was recorded')}."


def _eyes(context: Context) -> str:
    dataset = context.dataset
    events = pd.concat(
        [table[["participant", "eye"]] for table in (dataset.fixations, dataset.saccades)]
    )
    eyes = events.dropna().drop_duplicates()
    if eyes.empty and len(context.gaze.samples.pupil_course):
        eyes = _eyes_with_pupils(context)
    binocular, everyone = eyes["participant"].duplicated().sum(), eyes["participant"].nunique()
    if not binocular:
        return f"The {_listed(sorted(eyes['eye'].unique()), 'left or right')} eye was recorded."
    whom = "" if binocular == everyone else f" in {binocular} of {everyone} participants"
    if events.empty:
        return f"Both eyes were recorded{whom}."
    return (
        f"Both eyes were recorded{whom}; each trial was analysed on the "
        f"{context.settings.features.preferred_eye} eye unless the other was tracked much better."
    )


def _eyes_with_pupils(context: Context) -> pd.DataFrame:
    """A row for each participant and eye, for data that have no events to tell by."""
    rows = []
    for participant, path in context.dataset.sample_files.items():
        names = [name for name in sample_columns(path) if name in ("left_pupil", "right_pupil")]
        counts = read_samples(path, names).count()
        rows += [(participant, name.removesuffix("_pupil")) for name in names if counts[name]]
    return pd.DataFrame(rows, columns=["participant", "eye"])


def _screen(context: Context) -> str:
    """Each screen and distance that a session had, the commonest first."""
    people = defaultdict(set)
    trials = context.dataset.trials
    for participant, screen in zip(trials["participant"], context.dataset.screens(), strict=True):
        people[screen].add(participant)
    sentences = []
    for screen in sorted(people, key=lambda screen: -len(people[screen])):
        text = f"screen was viewed from {_gap('distance, and the size of the screen')}"
        if screen is not None:
            text = (
                f"screen ({screen.width_px} × {screen.height_px} px, {screen.width_mm:g} × "
                f"{screen.height_mm:g} mm) was viewed from {screen.distance_mm:g} mm"
            )
        whom = (
            f"For {counted(len(people[screen]), 'participant')}, the" if len(people) > 1 else "The"
        )
        sentences.append(f"{whom} {text}.")
    if len(people) > 1:
        sentences.append("Degrees were computed with each session's own screen and distance.")
    return " ".join(sentences)


def version_table(context: Context) -> pd.DataFrame:
    """A row for each version of the design, with who had it; empty unless there are several."""
    trials, changes = context.dataset.trials, context.dataset.info.design_changes
    versions = sorted(trials["design_version"].dropna().unique())
    if len(versions) < 2:
        return pd.DataFrame()
    rows = []
    for before, version in pairwise([versions[0], *versions]):
        own = trials[trials["design_version"].eq(version).fillna(False)]
        # A version between these two may have no session here, and its changes still hold.
        since = [text for n in range(before + 1, version + 1) for text in changes.get(n, ())]
        rows.append(
            {"design_version": version, "n_participants": own["participant"].nunique()}
            | {"n_trials": len(own), "changes": " ".join(since)}
            | {"participants": ", ".join(own["participant"].unique())}
        )
    return pd.DataFrame(rows)


def versions_in_words(versions: pd.DataFrame) -> str:
    sentences = ["The design changed during the study."]
    for row in versions.itertuples():
        text = f"{counted(row.n_participants, 'participant')} had version {row.design_version}"
        sentences.append(
            f"{text}, which differs as follows. {row.changes}" if row.changes else f"{text}."
        )
    return " ".join([*sentences, "The tests allow for the version."])


def _validations(calibrations: pd.DataFrame) -> str:
    points = calibrations.groupby(["participant", "validation"])["point"].nunique()
    if not points.any():
        return ""
    each = points.groupby("participant").size().median()
    return f" It was validated on {points.mode()[0]} points (median {each:g} per participant)."


def _detection(context: Context) -> str:
    """The settings that made the dataset count, since today's may have changed."""
    if context.dataset.fixations.empty and context.dataset.saccades.empty:
        return "No fixations or saccades were detected; the samples were analysed as they are."
    made_with = context.dataset.info.provenance.get("events")
    if not made_with or not context.dataset.sample_files:
        return f"Fixations and saccades were detected with {_gap('algorithm and thresholds')}."
    settings = EventSettings.model_validate(made_with)
    if settings.detector not in DETECTORS:
        return "Fixations were those of the tracker's own parser or software."
    detector = DETECTORS[settings.detector].description.format(**settings.model_dump())
    if len(context.dataset.pursuits):
        detector += (
            ". Gaze between saccades was smooth pursuit where it travelled steadily, and dwell "
            "times include it"
        )
    return (
        f"Events were detected with {detector}. Losses of {settings.min_blink_ms:g} to "
        f"{settings.max_blink_ms:g} ms counted as blinks."
    )


def _durations(context: Context) -> str:
    """What became of short and of cut fixations, as the fixations themselves show it."""
    made_with = context.dataset.info.provenance.get("events") or {}
    fixations = context.gaze.whole_fixations
    whole_ms = fixations["duration_ms"][~fixations["clipped"].fillna(False)].dropna()
    if whole_ms.empty:
        return ""
    limit_ms = made_with.get("min_fixation_ms", 0) if made_with.get("detector") in DETECTORS else 0
    text = f" We set no minimum fixation duration; the shortest was {whole_ms.min():g} ms."
    if 0 < limit_ms <= whole_ms.min():
        text = f" The detector kept fixations of {limit_ms:g} ms or more."
    elif limit_ms:
        text = f" The shortest fixation was {whole_ms.min():g} ms."
    cut = context.gaze.fixations["clipped"].fillna(False).mean()
    if cut > 0:
        text += (
            f" The start or end of the measured time cut {cut:.0%} of the fixations. These add to "
            "counts and dwell times, however short their part, but not to fixation durations."
        )
    return text


def _pupil(context: Context) -> str:
    course, settings = context.gaze.samples.pupil_course, context.settings.features
    if course.empty:
        return ""
    baseline = (
        f"last {settings.pupil_baseline_ms:g} ms before"
        if (course["time_ms"] < 0).any()
        else f"first {min(settings.pupil_baseline_ms, LATENCY_MS):g} ms of"
    )
    baseline, around = f"{baseline} the stimulus", context.settings.statistics.time_course_around
    if around:
        before = f"last {settings.pupil_baseline_ms:g} ms before '{around}'"
        baseline = before if context.around else f"{baseline} or, for time courses, the {before}"
    if settings.pupil_baseline_window_ms:
        baseline = "window from {:g} to {:g} ms".format(*settings.pupil_baseline_window_ms)
    text = (
        " Pupil size was cleared of outliers in dilation speed and of "
        f"{settings.pupil_padding_ms:g} ms around each blink, and interpolated linearly over gaps "
        f"of up to {settings.pupil_max_gap_ms:g} ms."
    )
    if settings.pupil_eyes == "both":
        text += " Where both eyes were recorded, they were averaged."
    if settings.pupil_smoothing_hz:
        text += f" It was low-pass filtered at {settings.pupil_smoothing_hz:g} Hz."
    if (course["change"] != course["corrected_change"]).any():
        text += " Time courses were corrected for gaze position, by its effect across saccades."
    unit = (
        "mm" if pupil_unit(context.dataset) == "mm" else "percent of each person's median baseline"
    )
    return text + (
        f" The baseline was its median in the {baseline}. Features give the change in percent of "
        f"that baseline, and time courses the difference from it, in {unit}."
    )


def _reading(context: Context) -> str:
    fixations, settings = context.gaze.whole_fixations, context.settings.features
    if "line" not in fixations:
        return ""
    text = ""
    if fixations["line_y_px"].count():
        text = (
            " Fixations were assigned to the lines of the text by gazelab's hidden Markov model, "
            f"and {fixations['is_stray'].mean():.1%} counted for no word, as they lay within a "
            "return sweep or on a later line."
        )
    short = f" Fixations on the text of under {settings.short_fixation_ms:g} ms were"
    if settings.short_fixations == "merge":
        text += f"{short} merged with a neighbour within one letter, or else dropped."
    elif settings.short_fixations == "drop":
        text += f"{short} dropped."
    return text
