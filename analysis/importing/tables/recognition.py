"""Opening a table of gaze: whose export it is, what that implies, and whose rows they are."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from analysis.importing.columns import DATA_VIEWER, ID_NAMES, ColumnMap, is_data_viewer
from analysis.importing.options import ImportOptions
from analysis.importing.recordings import check_resolution
from analysis.importing.tables.formats import FORMATS, TOBII_PRO_LAB, Format
from analysis.importing.units import MS_PER_UNIT, Units, plain_unit
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.notes import Note
from stimuli_tools.common.table_rows import name_key
from stimuli_tools.common.user_table import UserTable, read_table

_UNIT = re.compile(r"\s*[\[(]([^\[(]*)[\])]$")
_LIKE_AN_ID = re.compile(r"(?i)partic|subj|proband|person|observer|viewer|user|^(vp|pp|p?id|sub)")
_OTHER_REPORTS = {
    "a time course report": r"BIN_(INDEX|START_TIME)$",
    "an interest area report": r"IA_",
    "a message report": r"CURRENT_MSG_",
    "a trial report": r"(FIXATION_COUNT|SACCADE_COUNT|AVERAGE_FIXATION_DURATION)$",
}
_GAZE = [f"{eye}{axis}_px" for eye in ("", "left_", "right_") for axis in "xy"]
_LONGEST_STEP_MS = 150
"""Samples that seem further apart than this are timed in microseconds."""


def open_gaze_table(
    path: Path, participant: str, options: ImportOptions, note: Note
) -> tuple[UserTable, ImportOptions, list[str]]:
    """Return a table with a participant column, the options that it implies, and all its columns.

    `participant` is who the file's name says it is.
    """
    spellings = options.columns.spellings
    theirs = [name for each in FORMATS for name in each.telling]
    ids = [*spellings("participant"), *ID_NAMES]
    table = read_table(
        path, expect=[*spellings(*DATA_VIEWER), *theirs], text_columns=ids, note=note
    )
    if table.text.empty:
        raise InputError(f"{path}: it has no rows below its header. Export it again.")
    seen = table.columns
    _refuse_other_reports(table, options.columns)
    if known := next((each for each in FORMATS if _is_of(each, table)), None):
        table, options = _described(table, known, options)
        for ending in known.file_endings:
            participant = participant.removesuffix(ending)
    if not options.columns.find(table, "participant"):
        table = _with_participant(table, participant, is_expected=known is not None)
    return table, options, seen


def _refuse_other_reports(table: UserTable, columns: ColumnMap) -> None:
    if any(columns.find(table, ours) for ours in ("x_px", "time_ms", "aoi", "duration_ms")):
        return
    flags = re.IGNORECASE if is_data_viewer(table) else re.NOFLAG
    for kind, telling in _OTHER_REPORTS.items():
        if any(re.match(telling, name, flags) for name in table.columns):
            raise InputError(
                f"{table.path}: this is {kind} of Data Viewer's, which holds no single fixations "
                "or samples. Export a fixation report or a sample report instead, with the "
                "interest area's label among its columns."
            )


def _find(table: UserTable, names: str, *, pixels: bool = False) -> str | None:
    """The column with one of these names, with any unit; but `pixels` must be the screen's."""
    for name in names.split("|"):
        for column in sorted(table.columns, key=len):
            unit = name_key(match[1]) if (match := _UNIT.search(column)) else "px"
            fits = not pixels or (unit.endswith("px") and not unit.startswith("mcs"))
            if name_key(name) in (name_key(column), fits and name_key(_UNIT.sub("", column))):
                return column
    return None


def _is_of(known: Format, table: UserTable) -> bool:
    # A table of the user's own may well have a participant's name, but not with Pro Lab's clock.
    has_clock = known is not TOBII_PRO_LAB or _find(table, known.columns["time_ms"])
    return bool(has_clock and _find(table, "|".join(known.telling)))


def _described(
    table: UserTable, known: Format, options: ImportOptions
) -> tuple[UserTable, ImportOptions]:
    """Turn a description into the --column, --unit and --resolution that a user would give."""
    facts = (title.partition(":") for title in table.titles)
    facts_of_file = {
        name: value.strip().split("\t")[0] for name, _, value in facts if value.strip()
    }
    wanted = {*known.columns.get("participant", "").split("|"), *known.resolution}
    text = table.text.assign(
        **{n: v for n, v in facts_of_file.items() if n in wanted - {*table.text}}
    )
    table = replace(table, text=text)
    found = {
        ours: column
        for ours, names in known.columns.items()
        if (column := _find(table, names, pixels=ours.endswith("_px")))
        and (ours in _GAZE or table.text[column].notna().any())
    }
    if known.area_hit and (hits := _area_hits(table, known.area_hit)) is not None:
        table, found["aoi"] = replace(table, text=table.text.assign(aoi=hits)), "aoi"
    if column := found.get("stimulus"):
        stimuli = table.text[column].mask(table.text[column] == known.no_stimulus)
        table = replace(table, text=table.text.assign(**{column: stimuli}))
        if stimuli.isna().all():
            del found["stimulus"]
    columns = options.columns.with_defaults(table, _for_its_rows(table, found, options.columns))
    options = replace(
        options,
        columns=columns,
        units=options.units.over(_units(table, known, found)),
        resolution_px=_resolution(table, known, options),
        fixations_on_image=known.fixations_on_image,
    )
    named = {table.find(theirs) for _, theirs in columns.pairs}
    ignored = {c for c in table.columns if re.match(known.ignored, c) or c in known.resolution}
    return table.without((ignored | {*found.values()}) - named), options


def _for_its_rows(table: UserTable, found: dict[str, str], given: ColumnMap) -> dict[str, str]:
    """An export may hold samples, fixations or both, and the user may have chosen."""
    point = {ours: found.get(f"fixation_{ours}") for ours in ("x_px", "y_px")}
    chosen = given.find_given(table, "x_px")
    if chosen and chosen != point["x_px"]:
        unused = ("fixation_", "start_ms", "duration_ms", *_GAZE)
        return {ours: column for ours, column in found.items() if not ours.startswith(unused)}
    if not all(point.values()):
        return {ours: c for ours, c in found.items() if ours not in ("start_ms", "duration_ms")}
    events = table.text[[found[ours] for ours in ("event", "event_index") if ours in found]]
    one_row_each = "event_index" in found and not _repeats(events).any()
    if chosen or one_row_each or not {*found} & {*_GAZE}:
        unused = ("left_", "right_", "validity", "fixation_x", "fixation_y")
        found = {ours: column for ours, column in found.items() if not ours.startswith(unused)}
        return found | {ours: str(column) for ours, column in point.items()}
    return found


def _repeats(cells: pd.DataFrame) -> pd.Series:
    cells = cells.fillna("")
    return (cells == cells.shift()).all(axis=1)


def _area_hits(table: UserTable, pattern: str) -> pd.Series | None:
    """The name of the first area that each row hits."""
    names = {c: match[1] for c in table.columns if (match := re.fullmatch(pattern, c))}
    hits = pd.Series(index=table.text.index, dtype="str")
    for column, name in reversed(names.items()):
        hits[table.text[column] == "1"] = name
    return hits if hits.notna().any() else None


def _units(table: UserTable, known: Format, found: dict[str, str]) -> Units:
    stated = {}
    for name in ("time", "duration"):
        match = _UNIT.search(found.get(f"{name}_ms", ""))
        if match and plain_unit(match[1]) in MS_PER_UNIT:
            stated[name] = plain_unit(match[1])
    units = Units(**stated).over(known.units)
    if units.time == "ms or us":
        steps = table.numbers(found["time_ms"]).diff()
        return replace(units, time="us" if steps[steps > 0].median() > _LONGEST_STEP_MS else "ms")
    return units


def _resolution(table: UserTable, known: Format, options: ImportOptions) -> tuple[int, int] | None:
    columns = filter(None, (_find(table, name) for name in known.resolution))
    stated = table.text[list(columns)].dropna().drop_duplicates()
    numbers = [int(word) for word in re.findall(r"\d+", " ".join(stated.to_numpy().ravel()))]
    if len(numbers) != 2 or not all(numbers):
        return options.resolution_px
    check_resolution(table.path, (numbers[0], numbers[1]), options)
    return numbers[0], numbers[1]


def _with_participant(table: UserTable, participant: str, *, is_expected: bool) -> UserTable:
    """Add the column that a table of one person's gaze lacks."""
    if column := next(filter(None, map(table.find, ID_NAMES)), None):
        return replace(table, text=table.text.rename(columns={column: "participant"}))
    for column in () if is_expected else filter(_LIKE_AN_ID.search, table.columns):
        values = table.text[column].dropna()
        if 1 < (values != values.shift()).sum() <= len(values) / 2:
            raise InputError(
                f"{table.path}: '{column}' seems to say whose each row is. If so, add --column "
                f"participant={column}. If the file is one person's, rename that column."
            )
    if not is_expected:
        table.note(f"{table.path} has no participant column, so it was taken as '{participant}'.")
    return replace(table, text=table.text.assign(participant=participant))
