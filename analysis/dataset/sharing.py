"""What may leave the study. Old values, logins, notes, reasons, typed answers and dates stay in it.

Whatever is made to be shared is built from the lists in this module. A value passes by how it came
about, which is its origin. One whose origin is unknown stays, and so does a new column until it is
listed here or the export records its origin in ``info.origins``.
"""

import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from analysis.dataset.freshness import refuse_if_corrected_since
from analysis.dataset.gaze_corrections import CORRECTED_LINE
from analysis.dataset.layout import Layout
from analysis.dataset.schema import EVENT_TABLES, SCREEN_COLUMNS, TABLES, TRIAL_KEY
from analysis.dataset.tables import Dataset, DatasetInfo, conform
from stimuli_tools.common.errors import InputError, counted
from stimuli_tools.common.messages import TRIAL_VARIABLE
from stimuli_tools.common.settings import suggest

DESIGN = "design"
"""The lab set it beforehand: a list's cell, a step, the rig."""
ANSWER = "answer"
"""A key, a click or the clock decided it, and gaze had no part in that."""
QUESTIONNAIRE = "questionnaire"
"""An option or a number that a participant gave about themselves."""
GAZE = "gaze"
"""It was measured in the session, and gaze decided it or may have."""
TYPED = "typed"
"""Somebody typed it as free text."""
RECORD = "record"
"""One of the lab's own records: a date, a reason, a path."""
ORIGINS = (DESIGN, ANSWER, QUESTIONNAIRE, GAZE, TYPED, RECORD)
"""From the most harmless on. A column with values of several origins has the last of them."""

STIMULUS_TABLES = ("images", "image_attributes", "aois", "placements")
MESSAGES = "messages"
DESIGN_CHANGES = "design_changes"
"""They quote old values, such as a consent text's contact or a dropped item."""


class Audience(NamedTuple):
    """A kind of shared output, and what may pass into it."""

    origins: tuple[str, ...]
    tables: tuple[str, ...]


_WITHOUT_GAZE = ("participants", "trials", "phases", *STIMULUS_TABLES)
BIDS = Audience(
    (DESIGN, ANSWER, QUESTIONNAIRE, GAZE),
    (*_WITHOUT_GAZE, *EVENT_TABLES.values(), "calibrations", "frames", "sounds", MESSAGES),
)
PRIVATE_COPY = Audience((DESIGN, ANSWER), _WITHOUT_GAZE)
"""Its samples and events are made anew, from the privatised gaze."""

# gazelab's own columns. A study's export knows better of some, such as a `correct` that a key gave.
_OWN_COLUMNS: dict[str, dict[str, tuple[str, ...]]] = {
    "participants": {
        DESIGN: ("participant", "source", "block", "list", "design_version", "excluded"),
        ANSWER: ("complete",),
        QUESTIONNAIRE: ("expert",),
        GAZE: ("attention_failed", "session_duration_s"),
        RECORD: ("exclusion_reason", "session_start"),
    },
    "trials": {
        DESIGN: (
            *(*TRIAL_KEY, "kind", "stimulus", "target_image", "attribute", "is_private", "cue"),
            *("visit", "aoi_set", "rate_hz", "design_version", *SCREEN_COLUMNS),
        ),
        ANSWER: ("rating", "rating_rt_ms"),
        GAZE: (
            *("correct", "timed_out", "search_rt_ms", "click_x_px", "click_y_px", "clicked_image"),
            *("stimulus_duration_ms", "dropped_frames", "drift_deg", "data_loss", "times_shown"),
            *("shift_x_px", "shift_y_px"),
            *("fixation_broken", "looked_away", "focus_lost", "ended_task", "tracker_onset_ms"),
            *("recording", "late_frames", "sound_underrun"),
        ),
        RECORD: ("operator_exclusion",),
    },
    "phases": {
        DESIGN: (*TRIAL_KEY, "phase", "step", "is_measured", "stimulus"),
        GAZE: ("onset_ms", "duration_ms", "dropped_frames"),
    },
    "images": {RECORD: ("file", "video_file")},
    # Gaze may have ended a step, and the last flip or the length of a sound would tell when.
    "frames": {GAZE: tuple(TABLES["frames"])},
    "sounds": {RECORD: ("file",), GAZE: tuple(TABLES["sounds"])},
    **{name: {GAZE: tuple(TABLES[name])} for name in (*EVENT_TABLES.values(), "calibrations")},
    "fixations": {GAZE: (*TABLES["fixations"], CORRECTED_LINE)},
    MESSAGES: {GAZE: (*TRIAL_KEY, "time_ms", "text")},
}
_SHARED_INFO = {
    *("title", "identity", "simulated", "screen", "resolution_px", "scale", "rating_of"),
    *("equipment", "origins"),
}
_SHARED_PROVENANCE = {
    *("command", "versions", "events", "rating_of", "synthetic_stimuli", "simulated_observers"),
    *("mechanism", "k"),
}
_WHY_LEFT_OUT = {
    QUESTIONNAIRE: "answers to the questionnaire",
    GAZE: "what gaze decided, or may have",
    TYPED: "typed answers",
    RECORD: "the lab's own records",
    None: "columns of unknown origin",
}
LONGEST_UPTIME_MS = 1e10
"""A tracker's clock that reads more than these 116 days counts from a date, such as 1970."""

_PERSONAL = re.compile(r"([A-ZÀ-Þ][a-zß-ÿ]+[-_ .]?){2}|@|\d{8}|\d{4}-\d\d-\d\d")
"""A first and a last name, a mail address, or a number as long as a date or an account's."""
REPLACED_IDS = "Left out, as they may be names: {}. Each got a random code, anew for this copy."

REASON_WITHHELD = "reason kept in the study"
# How a dataset's notes list a session's correction, and a row of excluded.csv.
_CORRECTION = re.compile(r" by .* on \d{4}-\d\d-\d\d \d\d:\d\d UTC| is excluded in excluded\.csv")
# A root, a drive or a parent folder, and then names that may have blanks but are no file's.
_FOLDERS = re.compile(
    r"(?<![^\s('])(?:[A-Za-z]:|\.\.|~)?[\\/]+(?:(?:(?!\.\w+,? )[^\\/:\n])*[^\\/:\s][\\/])+"
)


class Shared(NamedTuple):
    """The part of a dataset that may leave the study."""

    dataset: Dataset
    """Its samples are still the raw ones, which each output treats in its own way."""
    left_out: list[str]
    """Sentences that say what stayed behind."""
    clock_zeros_ms: Mapping[str, float]
    """What to subtract from a participant's ``tracker_ms``, if that clock would tell the date."""
    aliases: Mapping[str, str]
    """What each output must write in place of an ID that may name its owner."""


def aliases_of(ids: Iterable[str]) -> dict[str, str]:
    """A random code for each ID that plainly names its person.

    All others are the lab's codes, by which it finds a person in the copy if they withdraw.
    """
    return {each: f"x{secrets.token_hex(4)}" for each in ids if _PERSONAL.search(each)}


def under_aliases(dataset: Dataset, aliases: Mapping[str, str]) -> Dataset:
    """The tables with these IDs replaced. The files of samples stay as they are."""
    if not aliases:
        return dataset
    tables = {  # They are sorted anew, since the order of the names would tell them.
        name: table.replace({"participant": aliases}).sort_values("participant", kind="stable")
        for name, table in dataset.tables.items()
        if "participant" in table
    }
    files = {aliases.get(who, who): file for who, file in dataset.sample_files.items()}
    tables = {name: table.reset_index(drop=True) for name, table in tables.items()}
    return replace(dataset, sample_files=dict(sorted(files.items())), **tables)


def origin_of(info: DatasetInfo, table: str, column: str) -> str | None:
    """How the values of a column came about, or None if that is unknown."""
    if column in info.origins.get(table, {}):
        return info.origins[table][column]
    for origin, columns in _OWN_COLUMNS.get(table, {}).items():
        if column in columns:
            return origin
    return DESIGN if table in STIMULUS_TABLES else None


def shareable(dataset: Dataset, audience: Audience, keep: Sequence[str] = ()) -> Shared:
    """Cut a dataset down to what may pass to `audience`, and the columns in `keep`."""
    refuse_if_corrected_since(dataset)
    _check_keep(dataset, audience, keep)
    included, left_out = without_excluded(dataset)
    tables: dict[str, pd.DataFrame] = {}
    staying: dict[str | None, list[str]] = {}
    for name in audience.tables:
        table, passing = included.tables[name], []
        for column in table:
            origin = origin_of(dataset.info, name, column)
            if origin in audience.origins or (column in keep and name != "phases"):
                passing.append(column)
            elif table[column].notna().any() and name != "phases":
                staying.setdefault(origin, []).append(column)
        tables[name] = table[passing]
    if tables["trials"].get("stimulus") is None:
        tables["phases"] = tables["phases"].drop(columns="stimulus")
    left_out += _drop_items_without_paths(tables, included)
    if MESSAGES in tables:
        tables[MESSAGES] = _shared_messages(included, keep_all=MESSAGES in keep)
        if len(tables[MESSAGES]) < len(included.messages):
            left_out.append("Left out: the recording's messages, but for marks and phases.")
    for origin, why in _WHY_LEFT_OUT.items():
        if origin in staying:
            left_out.append(f"Left out, as {why}: {', '.join(dict.fromkeys(staying[origin]))}.")
    if dataset.info.design_changes and DESIGN_CHANGES not in keep:
        left_out.append(f"Left out, as old values of the design: {DESIGN_CHANGES}.")
    tables = {name: conform(name, tables.get(name, pd.DataFrame())) for name in TABLES}
    if "recording" not in keep:
        _number_recordings(tables)
    zeros_ms = _restart_dated_clocks(tables)
    everyone = pd.concat([dataset.participants["participant"], dataset.trials["participant"]])
    aliases = aliases_of(() if "participant" in keep else everyone)
    left_out += [REPLACED_IDS.format("some values of participant")] if aliases else []
    info = _shared_info(included.info, left_out, keep)
    return Shared(replace(included, info=info, **tables), left_out, zeros_ms, aliases)


def _drop_items_without_paths(tables: dict[str, pd.DataFrame], whole: Dataset) -> list[str]:
    """Without its frames, an item would be measured as if it had stayed where it began."""
    if "frames" in tables or whole.frames["x_px"].isna().all():
        return []
    layout, item = Layout(whole.tables), ["stimulus", "image", "x_px", "y_px"]
    moved = pd.MultiIndex.from_frame(layout.items.loc[layout.moving_items, item])
    has_moved = pd.MultiIndex.from_frame(whole.placements[item]).isin(moved)
    tables["placements"] = tables["placements"][~has_moved]
    return ["Left out, as their paths are recorded flip by flip: the items that moved."]


def without_excluded(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """Remove whom and what a session or `gazelab exclude` excluded, and say how much that is."""
    people, is_excluded = dataset.participants, dataset.excluded_by_hand()
    whole = people.loc[people["excluded"].fillna(False), "participant"]
    singly = is_excluded & ~dataset.trials["participant"].isin(whole)
    counts = {"excluded participant": len(whole), "excluded trial": int(singly.sum())}
    gone = " and ".join(counted(count, what) for what, count in counts.items() if count)
    return dataset.select(~is_excluded), [f"Left out: {gone}."] if gone else []


def without_records(dataset: Dataset) -> Dataset:
    """The dataset without the lab's own records, for a report.

    Corrections are counted, and no longer listed with their old values, logins and reasons. Who is
    excluded stays the same, but not why. The time at which each session began is removed, and so
    are the folders of the files that the notes name, which often hold a login.
    """
    notes = [_FOLDERS.sub("", note) for note in dataset.info.notes if not _CORRECTION.search(note)]
    if corrections := len(dataset.info.notes) - len(notes):
        notes.append(
            f"The operator made {counted(corrections, 'correction')} (exclusions, notes, amended "
            "values, shifts of gaze or lines of fixations). They are on record in the study, and "
            "are not shown here."
        )
    people, trials = dataset.participants, dataset.trials
    of_people, of_trials = people["exclusion_reason"], trials["operator_exclusion"]
    return replace(
        dataset,
        info=dataset.info.model_copy(update={"notes": tuple(notes), "sources": {}}),
        participants=people.assign(
            exclusion_reason=of_people.mask(of_people.notna(), REASON_WITHHELD),
            session_start=people["session_start"].mask(people["session_start"].notna()),
        ),
        trials=trials.assign(operator_exclusion=of_trials.mask(of_trials.notna(), REASON_WITHHELD)),
    )


def _check_keep(dataset: Dataset, audience: Audience, keep: Sequence[str]) -> None:
    known = [column for name in audience.tables for column in dataset.tables[name]]
    known.append(DESIGN_CHANGES)
    if MESSAGES in audience.tables:
        known.append(MESSAGES)
    for column in keep:
        if column not in known:
            raise InputError(
                f"The dataset has no column '{column}' to keep. {suggest(column, known)}"
            )


def _shared_messages(dataset: Dataset, *, keep_all: bool) -> pd.DataFrame:
    """Those that the design wrote. Trial variables repeat the columns, old values included."""
    messages = dataset.messages[list(TABLES[MESSAGES])]
    texts = messages["text"].fillna("")
    if keep_all:
        return messages[~texts.str.startswith((TRIAL_VARIABLE, "GAZELAB_MORE"))]
    known = list(dataset.info.origins.get(MESSAGES, {}))
    return messages[texts.isin(known) | texts.str.startswith(tuple(f"{text} " for text in known))]


def _number_recordings(tables: dict[str, pd.DataFrame]) -> None:
    """A file's name often holds a person's name or a date, so recordings get numbers instead."""
    files = pd.concat([tables[name]["recording"] for name in ("trials", "calibrations")])
    numbers = {file: f"recording-{n}" for n, file in enumerate(files.dropna().unique(), start=1)}
    for name in ("trials", "calibrations"):
        tables[name]["recording"] = tables[name]["recording"].map(numbers).astype("str")


def _restart_dated_clocks(tables: dict[str, pd.DataFrame]) -> dict[str, float]:
    first_ms = tables["trials"].groupby("participant")["tracker_onset_ms"].min()
    zeros_ms = first_ms[first_ms > LONGEST_UPTIME_MS] // 1000 * 1000 - 1_000_000
    for table in tables.values():
        for column in table.columns.intersection(
            ["tracker_onset_ms", "tracker_start_ms", "tracker_ms"]
        ):
            table[column] -= table["participant"].map(zeros_ms).astype(float).fillna(0)
    return zeros_ms.to_dict()


def _shared_info(info: DatasetInfo, left_out: Sequence[str], keep: Sequence[str]) -> DatasetInfo:
    passing = _SHARED_INFO | {DESIGN_CHANGES}.intersection(keep)
    fields = {name: getattr(info, name) for name in passing}
    if info.provenance.get("command") == "gazelab import":
        del fields["title"]  # It is the name of a file or folder.
    provenance = {key: value for key, value in info.provenance.items() if key in _SHARED_PROVENANCE}
    return DatasetInfo(**fields, provenance=provenance, notes=tuple(left_out))
