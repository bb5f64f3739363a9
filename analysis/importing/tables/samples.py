"""A table of samples. Its events are those that the export repeats on its rows, or are detected."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.dataset.schema import EVENT_TABLES, STIMULUS, TRIAL_KEY
from analysis.dataset.spans import TrialSpan
from analysis.dataset.tidy import tidy_recording, write_samples
from analysis.importing.keys import SOURCE_KEY, group_numbers
from analysis.importing.parts import Part, PartInfo
from analysis.importing.recordings import note_missing_baselines, start_messages
from analysis.importing.screens import with_screens
from analysis.importing.tables.events import exported_events
from analysis.importing.tables.formats import DATA_VIEWER
from analysis.importing.tables.gaze_table import MAX_ODD_SHARE, GazeTable, NoGazeError
from analysis.importing.tables.own_tables import SAMPLE_WORDS
from analysis.importing.tables.sample_trials import (
    cut_at_messages,
    read_messages,
    whole_trial,
    without_prefix,
)
from analysis.importing.tables.trials import (
    find_row_trials,
    in_trials,
    named_areas,
    shown_areas,
    split_trials,
)
from analysis.importing.variables import stack
from analysis.io.recording import EYES, Recording
from analysis.io.segments import Segment, rows_of_segments
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.table_numbers import has_only_numerals
from stimuli_tools.geometry import Screen

NEEDS = (
    "A table of samples needs time_ms, and x_px and y_px or, for each eye, left_x_px, left_y_px, "
    "right_x_px and right_y_px. For measures by area or of the pupil alone, aoi or pupil can take "
    "their place."
)
_PREFIXES = ("", "left_", "right_")
_EVENT_COLUMNS = (
    *("kind", "eye", "segment", "start_ms", "end_ms", "x_px", "y_px", "end_x_px", "end_y_px"),
    *("pupil", "amplitude_deg", "peak_velocity_deg_s"),
)
_FEWEST_MARKS = 5
_LATEST_FIRST_MS = 100


def holds_samples(gaze: GazeTable) -> bool:
    """Whether a table is read for its samples, not for its events."""
    has_events = gaze.has("start_ms", "duration_ms")
    if gaze.has("fixation_x_px"):
        return True
    if has_events and "x_px" in gaze.named_by_user:
        return False
    return gaze.has("left_x_px", "right_x_px") or (gaze.has("time_ms") and not has_events)


def read_sample_table(whole: GazeTable, folder: Path) -> Part:
    """Read the table, and write each participant's samples into `folder`."""
    whole.require("time_ms", NEEDS)
    time_ms = whole.times("time_ms")
    gaze = whole.rows(_is_sample(whole))
    if gaze.index.empty:
        raise NoGazeError(f"{gaze.table.path}: none of its rows is a sample. Leave the file out.")
    gaze = gaze.rows(~_tolerate_few(gaze, time_ms[gaze.index].isna(), "leaves a sample untimed."))
    events = exported_events(gaze)
    gaze = in_trials(gaze, time_ms[gaze.index])
    times = pd.DataFrame({"eye": "", "start_ms": time_ms, "end_ms": time_ms}).loc[gaze.index]
    rows = find_row_trials(gaze, times, NEEDS)
    rows["segment"] = group_numbers(rows[SOURCE_KEY]) + 1
    is_alone = ~rows["segment"].duplicated(keep=False)
    if is_alone.any():
        gaze.table.note(
            f"{gaze.table.path}, line {is_alone.idxmax()}: this sample is a trial by itself. Check "
            "the cells that name its participant, trial and stimulus."
        )
    timelines = read_messages(whole, time_ms, rows["segment"])
    rows = rows.assign(time_ms=time_ms, eye=gaze.eyes())
    rows["onset_ms"] = _onsets(gaze, rows)
    rows = rows.join(_read_gaze(gaze, rows)).sort_values(["segment", "time_ms"])
    rows = _with_rising_times(gaze, rows)

    segments, places = _segments(rows), rows_of_segments(rows)
    if gaze.settings.cuts_at_messages:
        spans = cut_at_messages(gaze, segments, timelines)
        note_missing_baselines(str(gaze.table.path), spans, gaze.settings, gaze.table.note)
    else:
        onsets_ms = rows["onset_ms"].to_numpy()
        spans = [
            whole_trial(s, onsets_ms[places[s.number].start], timelines.get(s.number, []))
            for s in segments
        ]
    trials, keys, spans_of = _trials(gaze, rows, spans)

    info = PartInfo(path=gaze.table.path, kind="samples", has_own_events=events is not None)
    part, tidied = Part(info, {}, folder), []
    for participant, own in rows.groupby("participant", sort=False):
        if participant in spans_of:
            tidied.append(_tidy(gaze, own, spans_of[participant], events))
            info.samples_of.append(participant)
            write_samples(tidied[-1].pop("samples"), part.samples_file(participant))
    part.tables = {name: stack(each[name] for each in tidied) for name in tidied[0]}
    measured = part.tables["trials"]
    measured = measured[[*TRIAL_KEY, *measured.columns.difference(trials.columns)]]
    part.tables["trials"] = trials.merge(measured, on=TRIAL_KEY)
    if gaze.has("aois_shown"):
        part.tables["named_areas"] = shown_areas(gaze, keys)
    if events is not None:
        kinds = " and ".join(f"{kind}s" for kind in EVENT_TABLES if kind in set(events["kind"]))
        gaze.table.note(
            f"The {kinds} are the export's own, and no other events were detected. To detect all "
            "of them anew, name a detector in a file of --settings."
        )
    return part


def _is_sample(gaze: GazeTable) -> pd.Series:
    """Which rows are samples, and not messages or what another sensor measured."""

    def is_filled(name: str) -> pd.Series:
        columns = [gaze.columns[eye + name] for eye in _PREFIXES if gaze.has(eye + name)]
        return gaze.table.text[columns].notna().any(axis=1)

    if gaze.format is DATA_VIEWER:
        return pd.Series(True, gaze.index)
    if gaze.has("row_type"):
        words = gaze.cells("row_type").str.lower()
        if gaze.format.is_fixed:
            if gaze.columns.get("event") == gaze.columns["row_type"]:
                gaze.require("event")  # --column event=type says what the format says already.
            return words.isin(gaze.format.sample_rows) | is_filled("validity")
        is_sample = words.isin(SAMPLE_WORDS) | is_filled("y_px")  # A message has no y.
        if not is_sample.all() and not gaze.has("message"):
            column = gaze.columns["row_type"]
            gaze.note(f"{(~is_sample).sum()} rows are no samples by '{column}', and were left out.")
        return is_sample
    has_gaze, is_judged = is_filled("x_px"), is_filled("validity")
    if is_judged.any():  # Tobii gives each sample a validity, and no other row.
        return has_gaze | is_judged | (not gaze.has("left_validity", "right_validity"))
    is_sample = has_gaze | gaze.cells("message").isna() | (not gaze.format.is_fixed)
    clock = gaze.cells("time_ms")
    is_twin = (clock == clock.shift()) | (clock == clock.shift(-1))
    if is_twin[has_gaze].mean() < 0.3:  # Otherwise all times come twice, as at 2000 Hz.
        is_sample &= has_gaze | ~is_twin
    return is_sample & (has_gaze | clock.notna())


def _onsets(gaze: GazeTable, rows: pd.DataFrame) -> pd.Series:
    """The onset of each row's trial on the table's clock, or NaN where that is its first sample."""
    onset_ms = gaze.numbers("period_start_ms").fillna(gaze.numbers("trial_start_ms"))
    first_ms = rows["time_ms"].groupby(rows["segment"]).min()
    # A clock that starts again near zero, or before it, counts from each trial's onset.
    counts_from_onset = len(first_ms) > 1 and first_ms.quantile(0.9) <= _LATEST_FIRST_MS
    return onset_ms.fillna(0) if counts_from_onset else onset_ms


def _tolerate_few(gaze: GazeTable, is_odd: pd.Series, cause: str) -> pd.Series:
    """Note a few rows with an odd time, which the caller leaves out, and refuse many."""
    if is_odd.mean() > MAX_ODD_SHARE:
        remedy = _odd_times_advice(gaze, is_odd.sum())
        raise gaze.fault("time_ms", is_odd, f"{cause} So do {is_odd.sum() - 1} more. {remedy}")
    if is_odd.any():
        cause += f" Such rows were left out ({is_odd.sum()})."
        gaze.table.note(str(gaze.fault("time_ms", is_odd, cause)))
    return is_odd


def _odd_times_advice(gaze: GazeTable, n_odd: int) -> str:
    """Rows that share a time may differ in a column of words, which then tells their kinds."""
    for column, cells in gaze.table.text.items():
        counts = cells.value_counts()
        is_words = 1 < len(counts) <= 12 and counts.index.str.contains(r"[^\W\d]").all()
        if is_words and counts.iloc[1:].sum() >= n_odd:
            is_mixed = cells.groupby(gaze.cells("time_ms"), dropna=False).nunique() > 1
            if is_mixed.mean() > MAX_ODD_SHARE and (cells != cells.shift()).sum() > len(counts):
                pair = shlex.quote(f"{column}={counts.index[0]}")
                return f"If not all rows are samples, add --rows {pair}."
    return "A spreadsheet may have rounded the times: use the original file."


def _with_rising_times(gaze: GazeTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Check the steps between samples, and leave out those that repeat a time."""
    step_ms = rows["time_ms"].groupby(rows["segment"]).diff()
    usual_ms, repeated = step_ms[step_ms > 0].median(), (step_ms == 0).mean()
    if gaze.doubts_units and (usual_ms < 0.25 or (usual_ms > 150 and repeated < 0.5)):
        advice = gaze.unit_advice("time_ms", usual_ms, 0.25)
        cause = f"is in another unit: samples would be {usual_ms:g} ms apart. {advice}"
        raise gaze.fault("time_ms", gaze.cells("time_ms").notna(), cause)
    if repeated >= 0.1 and usual_ms == 1:  # At 2000 Hz, each whole millisecond is there twice.
        rows = rows.assign(time_ms=rows["time_ms"] + 0.5 * (step_ms == 0))
        step_ms = rows["time_ms"].groupby(rows["segment"]).diff()
    return rows[~_tolerate_few(gaze, step_ms <= 0, "repeats the time of another sample.")]


def _read_gaze(gaze: GazeTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Gaze, pupil and area, as a `Recording` has them. `rows` has ``segment`` and ``eye``."""
    has_position = gaze.has("x_px", "left_x_px", "right_x_px")
    has_pupil = gaze.has("pupil", "left_pupil", "right_pupil")
    has_areas = gaze.has("aoi", "left_aoi", "right_aoi")
    if not has_position and (gaze.settings.columns.given("x_px") or not (has_pupil or has_areas)):
        gaze.require("x_px", NEEDS)
    telling = "x_px" if has_position else "pupil"
    eyes = {eye: _read_eye(gaze, f"{eye}_") for eye in EYES if gaze.has(f"{eye}_{telling}")}
    if not eyes and (has_position or has_pupil):
        if (rows["eye"].groupby(rows["segment"]).nunique() > 1).any():
            raise InputError(
                f"{gaze.table.path}: a trial has rows of both eyes. {NEEDS} To read one eye, add "
                f"--rows {gaze.columns['eye']}={gaze.cells('eye').dropna().iloc[0]}."
            )
        one, is_right = _read_eye(gaze, ""), rows["eye"] == "right"
        if (rows["eye"] == "").any():
            gaze.note("it names no eye for its gaze, which is stored as the left eye's.")
        eyes = {"left": one[~is_right], "right": one[is_right]}
    columns = [own.add_prefix(f"{eye}_") for eye, own in eyes.items()]
    if has_areas:
        columns.append(_read_areas(gaze, rows["segment"], has_position))
    return pd.concat(columns, axis=1)


def _read_eye(gaze: GazeTable, prefix: str) -> pd.DataFrame:
    gaze = _without_odd_cells(gaze, prefix)
    is_valid, pupil = gaze.is_valid(prefix), gaze.pupil(prefix)
    if not gaze.has("validity", f"{prefix}validity") and (pupil > 0).any():
        is_valid = pupil != 0
    eye = pupil.where((pupil > 0) & is_valid).to_frame("pupil").assign(x=np.nan, y=np.nan)
    if gaze.has(f"{prefix}x_px"):
        # What stands in the position of an invalid sample need not be a position.
        for ours in (f"{prefix}x_px", f"{prefix}y_px"):
            gaze.is_marked_lost(ours)
        eye["x"], eye["y"] = gaze.rows(is_valid).point(prefix, NEEDS)
        eye.loc[_is_scaled_lost_mark(gaze, eye), ["x", "y"]] = np.nan
    return eye


def _without_odd_cells(gaze: GazeTable, prefix: str) -> GazeTable:
    """A few cells such as #VALUE! are lost gaze. Many are refused when they are read."""
    for ours in filter(gaze.has, (f"{prefix}x_px", f"{prefix}y_px", f"{prefix}pupil")):
        cells = gaze.cells(ours)
        if has_only_numerals(cells):
            continue
        odd = cells.str.contains(r"[A-DF-Za-df-z#?]") & ~gaze.is_marked_lost(ours)
        # A spreadsheet's 1. Jan has damaged other decimals too, and is refused as such.
        if 0 < odd.mean() <= MAX_ODD_SHARE and not cells[odd].str.match(r"\d+\. ?\D").any():
            cause = f"is not a number. Such cells were taken as lost gaze ({odd.sum()})."
            gaze.table.note(str(gaze.fault(ours, odd, cause)))
            gaze = gaze.with_cells(ours, cells.mask(odd))
    return gaze


def _is_scaled_lost_mark(gaze: GazeTable, eye: pd.DataFrame) -> pd.Series:
    """A mark of -1 that a script has scaled to pixels lies at one point, far above and left."""
    is_far = (eye["x"] <= -99) & (eye["y"] <= -99)
    counts = eye.loc[is_far, ["x", "y"]].value_counts()
    if counts.empty or counts.iloc[0] < max(_FEWEST_MARKS, is_far.sum() / 2):
        return pd.Series(False, eye.index)
    x, y = counts.index[0]
    gaze.note(f"{counts.iloc[0]} samples at ({x:g}, {y:g}) were taken as lost gaze.")
    return (eye["x"] == x) & (eye["y"] == y)


def _read_areas(gaze: GazeTable, segments: pd.Series, has_position: bool) -> pd.DataFrame:
    """The area that each sample names and, without positions, whether it was ``tracked``.

    Of two eyes, each trial takes the one that names more.
    """
    prefixes = [""] if "aoi" in gaze.named_by_user else ["left_", "right_", ""]
    best, most = pd.DataFrame(), 0
    for prefix in (prefix for prefix in prefixes if gaze.has(f"{prefix}aoi")):
        is_tracked = gaze.is_valid(prefix) & ~gaze.is_marked_lost(f"{prefix}aoi")
        own = gaze.cells(f"{prefix}aoi").where(is_tracked).to_frame("aoi")
        if not has_position and (gaze.settings.lost or gaze.has("validity", f"{prefix}validity")):
            own["tracked"] = is_tracked.astype(float)
        count = own["aoi"].groupby(segments).transform("count")
        best = own if best.columns.empty else best.where(most >= count, own, axis=0)
        most = np.maximum(most, count)
    return best.drop(columns="aoi") if has_position and best["aoi"].isna().all() else best


def _segments(rows: pd.DataFrame) -> list[Segment]:
    """A segment for each trial of the source, with those of its eyes that these rows ever see."""
    offered = [eye for eye in EYES if f"{eye}_x" in rows]
    seen = [eye for eye in offered if rows[f"{eye}_x"].notna().any()]
    seen = seen or [eye for eye in offered if rows[f"{eye}_pupil"].notna().any()]
    eyes = tuple(seen or offered[:1])
    time_ms, segments = rows["time_ms"].to_numpy(), []
    for number, own in rows_of_segments(rows).items():
        named = rows["eye"].iloc[own.start]
        segments.append(Segment(number, np.nan, eyes=(named,) if named in eyes else eyes))
        segments[-1].cover(time_ms[own])
    return segments


def _trials(
    gaze: GazeTable, rows: pd.DataFrame, spans: list[TrialSpan]
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, dict[tuple[str, int], TrialSpan]]]:
    """The trials, the trial key of each row during a stimulus, and each participant's spans."""
    time_ms, places = rows["time_ms"].to_numpy(), rows_of_segments(rows)
    numbers = np.full(len(rows), -1)
    for number, span in enumerate(spans):
        own = places[span.segments[0]]
        first, stop = own.start + time_ms[own].searchsorted(span.phases[STIMULUS])
        numbers[first:stop] = number
    keys = rows[SOURCE_KEY].assign(span=numbers)[numbers >= 0].sort_index()
    shown = gaze.rows(gaze.index.isin(keys.index))
    if gaze.settings.start_message:
        keys["trial_showing"] = keys.groupby(SOURCE_KEY[:-1])["span"].rank("dense").astype(int)
        texts = start_messages(spans, without_prefix(gaze.settings.start_message, gaze))
        shown.table.text["start_message"] = keys["span"].map(dict(enumerate(texts))).astype("str")
    trials, row_keys, _ = split_trials(shown, keys[SOURCE_KEY])
    spans_of: dict[str, dict[tuple[str, int], TrialSpan]] = {}
    for row in row_keys.assign(span=keys["span"]).drop_duplicates("span").itertuples():
        spans_of.setdefault(row.participant, {})[row.task, row.trial] = spans[row.span]
    return trials, row_keys, spans_of


def _tidy(
    gaze: GazeTable,
    rows: pd.DataFrame,
    spans: dict[tuple[str, int], TrialSpan],
    events: pd.DataFrame | None,
) -> dict[str, pd.DataFrame]:
    """One participant's tables. `events` has the export's own, on each row that repeats one."""
    settings, segments = gaze.settings, _segments(rows)
    eyes = [eye for eye in EYES if any(eye in segment.eyes for segment in segments)]
    measured = [f"{eye}_{name}" for eye in eyes for name in ("x", "y", "pupil")]
    samples = rows.filter(["time_ms", "segment", *measured, "aoi", "tracked"])
    has_position = gaze.has("x_px", "left_x_px", "right_x_px")
    if events is not None:
        events = _events_of_segments(events, rows, settings.screen)
    elif not has_position:
        events = pd.DataFrame(columns=_EVENT_COLUMNS, dtype=float)
    recording = Recording(samples.reset_index(drop=True), segments=segments, path=gaze.table.path)
    who, note = rows["participant"].iloc[0], gaze.table.note
    spans = {key: with_screens(span) for key, span in spans.items()}
    tables = tidy_recording(recording, spans, who, settings.screen, settings.events, note, events)
    if not has_position:
        tables["trials"]["data_loss"] = _loss_without_positions(tables["trials"], tables["samples"])
    if "aoi" in samples:
        tables["named_areas"] = named_areas(tables["samples"], tables["samples"]["aoi"])
        tables["fixations"]["aoi"] = _area_at_middle(tables["fixations"], tables["samples"])
        if events is not None and has_position:  # Such an export judges whole fixations.
            del tables["samples"]["aoi"]
    return tables


def _events_of_segments(
    events: pd.DataFrame, rows: pd.DataFrame, screen: Screen | None
) -> pd.DataFrame:
    """A row for each event in each segment. A saccade runs between the samples around it."""
    events = events.join(rows["segment"], how="inner")
    each = [events["number"], events["segment"]]
    is_saccade = events["kind"] == "saccade"
    for axis in "xy":
        gaze_px = rows.filter(regex=f"^(left|right)_{axis}$").mean(axis=1).groupby(rows["segment"])
        start_px = gaze_px.shift(1)[events.index].groupby(each).transform("first")
        end_px = gaze_px.shift(-1)[events.index].groupby(each).transform("last")
        events[f"{axis}_px"] = events[f"{axis}_px"].mask(is_saccade, start_px)
        events[f"end_{axis}_px"] = end_px.where(is_saccade)
    pupil = rows.filter(regex="_pupil$").mean(axis=1)[events.index]
    events["pupil"] = pupil.groupby(each).transform("mean").where(events["kind"] == "fixation")
    events = events.drop_duplicates(["number", "segment"])
    if screen:
        start_deg = np.array(screen.to_deg(events["x_px"], events["y_px"]))
        end_deg = np.array(screen.to_deg(events["end_x_px"], events["end_y_px"]))
        events["amplitude_deg"] = np.hypot(*(end_deg - start_deg))
    return events.reindex(columns=_EVENT_COLUMNS)


def _loss_without_positions(trials: pd.DataFrame, samples: pd.DataFrame) -> pd.Series | float:
    """By ``tracked`` or else by the pupil. A sample that is merely in no area need not be lost."""
    samples = samples[samples["phase"] == STIMULUS]
    pupils = samples.filter(regex="_pupil$")
    if "tracked" not in samples and pupils.columns.empty:
        return np.nan
    lost = (
        1 - samples["tracked"].astype(float) if "tracked" in samples else pupils.isna().mean(axis=1)
    )
    shares = lost.groupby([samples["task"].astype("str"), samples["trial"]]).mean()
    return trials.join(shares.rename("lost"), on=["task", "trial"])["lost"].round(12)


def _area_at_middle(fixations: pd.DataFrame, samples: pd.DataFrame) -> pd.Series:
    areas = pd.Series(index=fixations.index, dtype="str")
    places = samples.groupby(["task", "trial"], observed=True).indices
    time_ms, labels = samples["time_ms"].to_numpy(), samples["aoi"].array
    middle_ms = (fixations["start_ms"] + fixations["duration_ms"] / 2).to_numpy()
    for key, own in fixations.groupby(["task", "trial"]).indices.items():
        nearest = (time_ms[places[key]].searchsorted(middle_ms[own], "right") - 1).clip(0)
        areas.iloc[own] = labels[places[key][nearest]].astype("str")
    return areas
