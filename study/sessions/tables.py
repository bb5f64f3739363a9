"""The rows of the tidy dataset that come from a session's plan and journal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.dataset.schema import TRIAL_KEY, screen_columns
from analysis.dataset.tables import conform
from protocols.operator_desk import attention_results
from protocols.planning.planned import PlannedTrial, SessionPlan
from protocols.storage.journal import Visit
from protocols.storage.records import Finished, PlayedSound, ShownFlips, Started, Validated
from stimuli_tools.catalogue import Clip, Picture
from stimuli_tools.common.names import free_names
from stimuli_tools.layout import Stimulus
from study.design.wording import cell_text
from study.sessions.inventory import SessionJournal, is_complete

Row = dict[str, Any]


class PastVisit(NamedTuple):
    """A visit as the export reads it."""

    session: SessionJournal
    visit: Visit
    plan: SessionPlan
    """The visit's, with today's descriptions of its rows and pictures."""

    def finished(self) -> list[tuple[PlannedTrial, Finished]]:
        """In the order of the plan."""
        records = self.session.finished
        return [(trial, records[trial.key]) for trial in self.plan.trials if trial.key in records]


def participant_row(session: SessionJournal, design_version: int, names: Mapping[str, str]) -> Row:
    """`names` has the column of each answer that does not go under its question's id."""
    header = session.header
    answers = {names.get(name, name): answer for name, answer in session.answers.items()}
    answers.pop("consent", None)
    began = None if header.observer else session.began  # A simulated cohort is the same each time.
    ours = {
        "participant": header.participant,
        "source": header.source,
        "block": header.block if header.plan.has_blocks else None,
        "list": header.plan.list_name,
        **({"group": header.plan.group} if header.plan.group else {}),
        "session_start": began.isoformat() if began else None,
        "session_duration_s": session.duration_s if began else None,
        "complete": is_complete(session),
        "attention_failed": attention_results(session).count(False),
        "excluded": bool(session.exclusion_reason),
        "exclusion_reason": session.exclusion_reason,
        "design_version": design_version,
        "task_order": " ".join(header.plan.tasks),
    }
    renamed = free_names(answers, ours)
    return {renamed.get(name, name): answer for name, answer in answers.items()} | ours


def trial_rows(past: PastVisit) -> Iterator[Row]:
    """What the plan, the journal and the operator say of each finished trial."""
    shared: Row = {"participant": past.session.header.participant}
    shared |= screen_columns(past.visit.true_screen)
    excluded = past.session.excluded_trials
    for planned, trial in past.finished():
        own = {"times_shown": trial.times_shown, "operator_exclusion": excluded.get(planned.key)}
        values = past.visit.in_true_degrees(trial.values, ["drift_deg"])
        yield planned.columns | values | shared | own


def with_types(table: pd.DataFrame) -> pd.DataFrame:
    """Give each column one type. Numbers in some rows and text in others become text."""
    table = table.convert_dtypes()
    for name, column in table.items():
        if column.dtype == object and column.notna().any():
            table[name] = column.map(cell_text, na_action="ignore").astype("str")
    return table


def stimuli_shown(past: PastVisit) -> dict[str, Stimulus]:
    """All that were planned, and those that a task in Python chose as it ran."""
    planned = [stimulus for trial in past.plan.trials for stimulus in trial.stimuli]
    chosen = [each for _, t in past.finished() for each in (t.stimulus, *t.later_stimuli)]
    return {stimulus.id: stimulus for stimulus in planned + chosen if stimulus}


def pictures_shown(visits: Sequence[PastVisit]) -> dict[str, Picture]:
    drawn = [trial.pictures for past in visits for _, trial in past.finished()]
    prepared = [past.plan.pictures for past in visits]
    return {name: picture for pictures in drawn + prepared for name, picture in pictures.items()}


def phase_table(recorded: pd.DataFrame, visits: Sequence[PastVisit]) -> pd.DataFrame:
    """The recordings' phases, with the step, the items and the dropped frames of each."""
    rows = [
        {"participant": past.session.header.participant, "task": trial.task, "trial": trial.trial}
        | phase
        for past in visits
        for planned, trial in past.finished()
        for phase in _phase_rows(planned, trial)
    ]
    key = [*TRIAL_KEY, "phase"]
    shown = conform("phases", pd.DataFrame(rows))
    has_gaze = pd.MultiIndex.from_frame(shown[TRIAL_KEY]).isin(
        pd.MultiIndex.from_frame(recorded[TRIAL_KEY])
    )
    from_journal = ["step", "stimulus", "dropped_frames"]
    merged = recorded.drop(columns=from_journal).merge(
        shown[key + from_journal], how="left", on=key
    )
    without_gaze = shown[~has_gaze].dropna(subset="duration_ms")
    return conform("phases", pd.concat([merged, without_gaze], ignore_index=True))


def _phase_rows(planned: PlannedTrial, trial: Finished) -> list[Row]:
    """Where the journal has no phases, the plan still tells the measured screens."""
    if trial.phases:
        return [dict(phase) for phase in trial.phases]
    name = next((step.name for step in planned.measured_steps), "") or "stimulus"
    first = {
        "phase": "stimulus",
        "step": name,
        "dropped_frames": trial.values.get("dropped_frames"),
    }
    later = planned.later_screens.items()
    return [first, *({"phase": step, "step": step, "stimulus": each.id} for step, each in later)]


def calibration_rows(session: SessionJournal) -> Iterator[Row]:
    for number, (visit, validation) in enumerate(_validations(session), start=1):
        shared = validation.model_dump(
            include={"recording", "decision", "tracker_ms", "calibration_type"}
        )
        shared |= {"participant": session.header.participant, "validation": number}
        for point in validation.points:
            measures = point.model_dump(exclude={"gaze_x_px", "gaze_y_px"})
            yield shared | visit.in_true_degrees(measures, ["error_deg", "rms_s2s_deg", "std_deg"])


def _validations(session: SessionJournal) -> Iterator[tuple[Visit, Validated]]:
    visit, *later = session.visits
    for record in session.records:
        if isinstance(record, Started) and record.visit:
            visit = later.pop(0)
        elif isinstance(record, Validated):
            yield visit, record


def stimulus_tables(visits: Sequence[PastVisit]) -> dict[str, pd.DataFrame]:
    """Images, labels, areas and placements. Files are relative to the stimuli folder."""
    stimuli = sorted({k: v for each in visits for k, v in stimuli_shown(each).items()}.items())
    known = pictures_shown(visits)
    images = {placement.image for _, stimulus in stimuli for placement in stimulus.placements}
    return picture_tables({name: known[name] for name in images}, [each for _, each in stimuli])


def picture_tables(
    by_name: Mapping[str, Picture], stimuli: Sequence[Stimulus]
) -> dict[str, pd.DataFrame]:
    """As `stimulus_tables`, for any pictures and their arrangements."""
    pictures = [(name, by_name[name]) for name in sorted(by_name)]
    of_image = {"file", "width_px", "height_px", "attribute", "is_private", "luminance"}
    rows = {
        "images": [
            {"image": name, "source_hash": p.fingerprint.source_hash or None}
            | p.model_dump(include=of_image)
            | _video_columns(p.clip)
            for name, p in pictures
        ],
        "image_attributes": [
            {"image": name, "attribute": label} for name, p in pictures for label in p.labels
        ],
        "aois": [
            area.model_dump(exclude={"name"})
            | {"image": name, "aoi": area.name, "points_px": _points(area.points_px)}
            for name, picture in pictures
            for area in picture.areas
        ],
        "placements": [
            {"stimulus": stimulus.id, "image": placed.image, "is_target": placed.is_target}
            | {"name": name, "shape": "ellipse" if placed.is_round else None}
            | {key: getattr(placed, key) or None for key in ("category", "colour", "place")}
            | placed.rect._asdict()
            for stimulus in stimuli
            for name, placed in zip(stimulus.area_names(by_name), stimulus.placements, strict=True)
        ],
    }
    return {name: conform(name, pd.DataFrame(table)) for name, table in rows.items()}


def _video_columns(clip: Clip | None) -> Row:
    if clip is None:
        return {}
    rate_hz = round(clip.frame_rate_hz, 3)
    return {
        "video_file": clip.video_file,
        "frame_rate_hz": rate_hz,
        "duration_ms": clip.duration_ms,
    }


def _points(points_px: Iterable[tuple[float, float]]) -> str | None:
    return " ".join(f"{x:g} {y:g}" for x, y in points_px) or None


def media_tables(visits: Sequence[PastVisit], phases: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The journals count from each phase's onset, and `phases` puts that on the gaze's clock."""
    onsets_ms = phases.set_index([*TRIAL_KEY, "phase"])["onset_ms"].to_dict()
    frames: list[pd.DataFrame] = []
    sounds = []
    for past in visits:
        for _, trial in past.finished():
            key = past.session.header.participant, trial.task, trial.trial
            known = dict(zip(TRIAL_KEY, key, strict=True))
            journalled_ms = {phase.phase: phase.onset_ms for phase in trial.phases}
            for flips in trial.flips:
                onset_ms = onsets_ms.get((*key, flips.phase), journalled_ms[flips.phase])
                frames += _frame_tables(known, flips, onset_ms, past.plan.pictures)
            for sound in trial.sounds:
                onset_ms = onsets_ms.get((*key, sound.phase), journalled_ms[sound.phase])
                sounds.append(known | _sound_row(sound, onset_ms, past.plan.pictures))
    return {
        "frames": conform("frames", pd.concat(frames) if frames else pd.DataFrame()),
        "sounds": conform("sounds", pd.DataFrame(sounds)),
    }


def _frame_tables(
    known: Row, flips: ShownFlips, onset_ms: float, pictures: Mapping[str, Picture]
) -> Iterator[pd.DataFrame]:
    shared = known | {"phase": flips.phase, "time_ms": np.add(flips.times_ms, onset_ms).round(1)}
    for item in flips.items:
        columns = shared | {"name": item.name, "image": item.image}
        if item.x_px:
            columns |= {"x_px": item.x_px, "y_px": item.y_px}
        if item.frames and (clip := pictures[item.image].clip):
            video_ms = clip.frame_times_ms[list(item.frames)].round(3)
            columns |= {"frame": item.frames, "video_ms": video_ms}
        yield pd.DataFrame(columns)


def _sound_row(sound: PlayedSound, onset_ms: float, pictures: Mapping[str, Picture]) -> Row:
    clip = None if sound.tone_hz else pictures[sound.sound].clip
    return dict(sound) | {
        "onset_ms": round(onset_ms + sound.onset_ms, 1),
        "file": clip.sound_file if clip else None,
    }
