"""The rows of the tidy dataset that come from a session's plan and journal."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from protocols.operator_desk import attention_results
from protocols.planned import Plan
from protocols.records import Validated
from study.enrolment import SessionJournal

Row = dict[str, Any]


def participant_row(session: SessionJournal) -> Row:
    header = session.header
    answers = {name: answer for name, answer in session.answers.items() if name != "consent"}
    return answers | {
        "participant": header.participant,
        "source": header.source,
        "block": header.block,
        "complete": session.ended is not None and not session.exclusion_reason,
        "attention_failed": attention_results(session).count(False),
        "excluded": bool(session.exclusion_reason),
        "exclusion_reason": session.exclusion_reason,
        "task_order": " ".join(header.plan.tasks),
    }


def trial_rows(session: SessionJournal) -> Iterator[Row]:
    """The finished trials, in the order in which they were shown."""
    finished = session.finished
    for planned in session.header.plan.trials:
        if trial := finished.get(planned.key):
            known = {"participant": session.header.participant, "times_shown": trial.times_shown}
            yield planned.columns | trial.values | known


def calibration_rows(session: SessionJournal) -> Iterator[Row]:
    for number, validation in enumerate(session.all(Validated), start=1):
        shared = validation.model_dump(include={"recording", "decision", "tracker_ms"})
        shared |= {"participant": session.header.participant, "validation": number}
        for point in validation.points:
            yield shared | point.model_dump(exclude={"gaze_x_px", "gaze_y_px"})


def stimulus_tables(plans: Iterable[Plan]) -> dict[str, pd.DataFrame]:
    """Images, labels, areas and placements. Files are relative to the stimuli folder."""
    plans = list(plans)
    pictures = sorted({p.id: p for plan in plans for p in plan.pictures.values()}.items())
    stimuli = sorted({t.stimulus.id: t.stimulus for plan in plans for t in plan.trials}.items())
    of_image = {"file", "width_px", "height_px", "attribute", "is_private", "luminance"}
    rows = {
        "images": [{"image": name} | p.model_dump(include=of_image) for name, p in pictures],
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
            {"stimulus": name, "image": placed.image, "is_target": placed.is_target}
            | placed.rect._asdict()
            for name, stimulus in stimuli
            for placed in stimulus.placements
        ],
    }
    return {name: pd.DataFrame(table) for name, table in rows.items()}


def _points(points_px: Iterable[tuple[float, float]]) -> str | None:
    return " ".join(f"{x:g} {y:g}" for x, y in points_px) or None
