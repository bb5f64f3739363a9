"""Opening a table of gaze: which program wrote it, and so which of its columns is which of ours."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from analysis.dataset.schema import AOI_SEPARATOR
from analysis.importing.columns import (
    DATA_VIEWER_NAMES,
    ID_NAMES,
    IMAGE_PLACE,
    ONLY_ON_REQUEST,
    ColumnMap,
    Units,
)
from analysis.importing.keys import comparable
from analysis.importing.settings import ReadSettings
from analysis.importing.tables import own_tables
from analysis.importing.tables.formats import DATA_VIEWER, FORMATS, OWN_TABLE, Format
from analysis.importing.tables.gaze_table import GazeTable, NoGazeError
from stimuli_tools.common.errors import InputError, Note, some
from stimuli_tools.common.table_rows import name_key
from stimuli_tools.common.user_table import UserTable, read_table

_UNIT_AFTER_NAME = {
    "_px": r"((a?dacs|adcs)?px)?",  # Not millimetres, and not the pixels of the image.
    "_ms": r"([muμ]?s|\d{8,})?",  # GazePoint has the date there.
    "pupil": r"(mm|px)?",
}
_ANY_UNIT = r"((a?dacs|adcs|[hm]cs)?(px|mm|norm)|[muμ]s|degrees|ms2|s)?"
_OTHER_REPORTS = {
    "a time course report": r"BIN_(INDEX|START_TIME)$",
    "an interest area report": r"IA_",
    "a message report": r"CURRENT_MSG_",
    "a trial report": r"(FIXATION_COUNT|SACCADE_COUNT|AVERAGE_FIXATION_DURATION)$",
}
_KEYS = ("participant", "task", "trial", "stimulus")
_GAZE = [f"{eye}{axis}_px" for eye in ("", "left_", "right_") for axis in "xy"]
_LONGEST_STEP_MS = 150
"""Samples that seem further apart than this are timed in microseconds."""


def read_gaze_table(paths: Sequence[Path], settings: ReadSettings, note: Note) -> UserTable:
    """Read a file, or several as one, and keep the rows that --rows asks for."""
    path, *further = paths
    spellings = settings.columns.spellings
    theirs = "|".join(names for each in FORMATS for names in each.signature).split("|")
    expected = [*spellings(*DATA_VIEWER_NAMES), *theirs]
    ids = [*spellings("participant"), *ID_NAMES, *(column for column, _ in settings.rows)]
    table = read_table(path, expect=expected, text_columns=ids, note=note, further=further)
    if table.text.empty:
        raise InputError(f"{path}: it has no rows below its header. Export it again.")
    for name in dict(settings.rows):
        cells = table.text[table.require(name)].fillna("")
        wanted = pd.Series([value for column, value in settings.rows if column == name])
        is_kept = comparable(cells).str.casefold().isin(comparable(wanted).str.casefold())
        if not is_kept.any():
            raise InputError(
                f"{path}: no row has '{wanted[0]}' in the column '{name}', as --rows asks. Write "
                f"one of: {some(cells.unique())}."
            )
        table = table.rows(is_kept)
    return table


def recognise(
    table: UserTable, participants: Sequence[str], settings: ReadSettings, note: Note
) -> GazeTable:
    """Find our columns in a table. `participants` are who the names of its files say it is."""
    known = next(each for each in FORMATS if all(_find(table, n) for n in each.signature))
    if known is not OWN_TABLE:
        table = _as_plain_table(table, known)
    given = settings.columns
    by_user = {
        ours: given.find_given(table, ours) for ours in (*DATA_VIEWER_NAMES, *ONLY_ON_REQUEST)
    }
    by_user["stimulus"] = given.find_given(table, "stimulus")
    chosen = {ours: column for ours, column in by_user.items() if column}
    described = _described_columns(table, known, chosen)
    columns = _usual_columns(table, known, given) | described
    for ours in chosen.keys() & {"x_px", "y_px", "pupil", "validity"}:
        columns = _without(columns, f"left_{ours}", f"right_{ours}")  # The user's is for both.
    columns |= chosen
    _refuse_other_reports(table, columns, known)
    if known is OWN_TABLE:
        columns = own_tables.infer_columns(table, columns, given)
    if "participant" not in columns and not known.is_fixed:
        column = own_tables.find_participants(table)
        columns |= {"participant": column} if column else {}

    stated = _stated_units(table, known, columns)
    units = settings.units.over(stated)
    of_trials = [(o, c) for o, c in described.items() if o in ("stimulus", *IMAGE_PLACE)]
    own = replace(
        settings,
        columns=ColumnMap((*given.pairs, *of_trials)),
        units=units,
        origin=settings.origin or known.origin,
        resolution_px=_resolution(table, known, settings),
    )
    doubts_units = not known.is_fixed or units.time != stated.time
    gaze = GazeTable(table, known, columns, own, frozenset(chosen), doubts_units)
    gaze = _with_areas(_with_stimuli(gaze))
    if not gaze.has("participant"):
        files = zip(table.paths, participants, strict=True)
        names = {path: _named_by_file(path, name, known) for path, name in files}
        gaze = gaze.with_cells("participant", table.of_each_row(names.values()))
        if not known.is_fixed:
            for path, name in names.items():
                note(f"{path} has no participant column, so it was taken as '{name}'.")
    return _without_ignored(gaze)


def _named_by_file(path: Path, name: str, known: Format) -> str:
    """The participant's name: the file's, without what the program adds to that."""
    ending = re.search(known.file_ending, path.with_name(Path(name).name).as_posix())
    if not ending or not ending[0].startswith("/"):
        return re.sub(known.file_ending, "", name) or name
    return Path(ending.string[: ending.start()]).name  # The program chose the whole name.


def _find(table: UserTable, names: str, ours: str = "_px_ms") -> str | None:
    """The column with the first of these names, with or without a unit that fits `ours`."""
    units = [pattern for kind, pattern in _UNIT_AFTER_NAME.items() if kind in ours]
    for name in names.split("|"):
        for column in sorted(table.columns, key=len):
            rest = name_key(column).removeprefix(name_key(name))
            is_named = name_key(column).startswith(name_key(name))
            if is_named and any(re.fullmatch(unit, rest) for unit in ["", *units]):
                return column
    return None


def _as_plain_table(table: UserTable, known: Format) -> UserTable:
    """Give each value of an export a cell of its own in a named column."""
    text = table.text.mask(table.text.isin(known.empty)) if known.empty else table.text.copy()
    wanted = [*known.columns.get("participant", "").split("|"), *known.resolution]
    for title in table.titles:  # Such as "## Subject: kid04".
        name, _, value = (part.strip("# \t") for part in title.partition(":"))
        if name in wanted and name not in text and value:
            text[name] = value
    for column in filter(None, (_find(table, name) for name in known.points)):
        point = text[column].str.extract(r"^[(\[]\s*([^,\s]+)[,\s]+([^,\s]+)\s*[)\]]$")
        text[[f"{column}_x", f"{column}_y"]] = point.mask(point == "nan")
    if known.message_prefix:
        others = text[
            ~text[_find(table, known.columns["row_type"])].str.lower().isin(known.sample_rows)
        ]
        found = others.where(others.apply(lambda cells: cells.str.startswith(known.message_prefix)))
        messages = found.bfill(axis=1).iloc[:, 0].astype("str")
        text["(message)"] = messages.str.removeprefix(known.message_prefix).str.strip()
    return replace(table, text=text, groups_thousands=False)


def _usual_columns(table: UserTable, known: Format, given: ColumnMap) -> dict[str, str]:
    """The columns that have our names or Data Viewer's. To an export, users add only keys."""
    names = list(_KEYS if known.is_fixed else (*DATA_VIEWER_NAMES, "stimulus"))
    if known is DATA_VIEWER:  # There, these are variables of the experimenter's.
        names = [ours for ours in names if ours not in ("task", "phase", "stimulus")]
    found = {ours: given.find(table, ours) for ours in names}
    return {ours: column for ours, column in found.items() if column}


def _described_columns(table: UserTable, known: Format, chosen: dict[str, str]) -> dict[str, str]:
    """The columns that the format describes, as far as --column has not `chosen` otherwise."""
    found = {}
    for ours, names in known.columns.items():
        column = _find(table, names, ours)
        if column and (ours in _GAZE or table.text[column].notna().any()):
            found[ours] = column
    if "(message)" in table.text:
        found["message"] = "(message)"
    if "fixation_x_px" in found and "fixation_y_px" in found:
        found = _samples_or_fixations(table, found, chosen.get("x_px"))
    elif known.is_fixed and "time_ms" in found:
        found = _without(found, "start_ms", "duration_ms", "event")
    if not known.is_fixed:
        return found
    taken = {column for ours, column in chosen.items() if ours not in _KEYS}
    return {o: c for o, c in found.items() if c not in taken or o == "row_type" or o in chosen}


def _samples_or_fixations(
    table: UserTable, found: dict[str, str], chosen_x: str | None
) -> dict[str, str]:
    """An export with fixations has a row for each, or repeats each on the rows of its samples."""
    if chosen_x and chosen_x != found["fixation_x_px"]:
        return _without(found, "fixation_", "start_ms", "duration_ms", "event")
    events = table.text[[found[o] for o in ("stimulus", "event", "event_index") if o in found]]
    events = events.fillna("")
    repeated = (events == events.shift()).all(axis=1).mean()
    has_one_row_each = "event_index" in found and repeated < 0.3
    if not (chosen_x or has_one_row_each) and found.keys() & _GAZE:
        return found
    point = {"x_px": found["fixation_x_px"], "y_px": found["fixation_y_px"]}
    found = _without(found, "left_", "right_", "validity", "fixation_x", "fixation_y") | point
    return _without(found, "event_index") if has_one_row_each else found


def _without(found: dict[str, str], *beginnings: str) -> dict[str, str]:
    return {ours: column for ours, column in found.items() if not ours.startswith(beginnings)}


def _refuse_other_reports(table: UserTable, columns: dict[str, str], known: Format) -> None:
    if columns.keys() & {"x_px", "time_ms", "aoi", "duration_ms"}:
        return
    flags = re.IGNORECASE if known is DATA_VIEWER else re.NOFLAG
    for kind, pattern in _OTHER_REPORTS.items():
        if any(re.match(pattern, name, flags) for name in table.columns):
            raise NoGazeError(
                f"{table.path}: this is {kind} of Data Viewer's, which holds no single fixations "
                "or samples. Export a fixation report or a sample report instead, with the "
                "interest area's label among its columns."
            )


def _stated_units(table: UserTable, known: Format, columns: dict[str, str]) -> Units:
    """The format's units, or those that the header names."""
    if not known.is_fixed:
        return Units()
    units = known.units
    pupils = [name_key(column) for ours, column in columns.items() if ours.endswith("pupil")]
    if pupils and all(name.endswith("mm") for name in pupils):
        units = replace(units, pupil="mm")
    if units.time != "ms or us":
        return units
    clock = columns.get("time_ms")
    if clock is None or name_key(clock).endswith("ms"):
        return replace(units, time="ms")
    steps = table.numbers(clock).diff()
    is_fine = name_key(clock).endswith("s") or steps[steps > 0].median() > _LONGEST_STEP_MS
    return replace(units, time="us" if is_fine else "ms")


def _resolution(table: UserTable, known: Format, settings: ReadSettings) -> tuple[int, int] | None:
    columns = filter(None, (_find(table, name) for name in known.resolution))
    stated = table.text[list(columns)].dropna().drop_duplicates()
    words = re.findall(r"(?<![.,\d])\d+", " ".join(stated.to_numpy().ravel()))
    if len(words) != 2 or not all(map(int, words)):
        return settings.resolution_px
    settings.check_resolution(table.path, (int(words[0]), int(words[1])))
    return int(words[0]), int(words[1])


def _with_stimuli(gaze: GazeTable) -> GazeTable:
    """Empty the cells that stand for no stimulus, and drop a column that names none at all."""
    if not gaze.has("stimulus"):
        return gaze
    stimuli = gaze.cells("stimulus")
    stimuli = stimuli.mask(stimuli.str.lower().isin(gaze.format.no_stimulus))
    gaze = gaze.with_cells("stimulus", stimuli)
    return gaze if stimuli.notna().any() else replace(gaze, columns=_without(gaze.columns, "stim"))


def _with_areas(gaze: GazeTable) -> GazeTable:
    """Let the column `aoi` name all the areas that hold a row's gaze, and no others."""
    known = gaze.format
    for ours in ("aoi", "left_aoi", "right_aoi"):
        if gaze.has(ours) and (known.no_area or known.area_separator):
            cells = gaze.cells(ours)
            joined = {cell: _join_areas(cell, known) for cell in cells.dropna().unique()}
            gaze = gaze.with_cells(ours, cells.map(joined).astype("str"))
    names = _hit_columns(gaze) if known.area_hit and "aoi" not in gaze.named_by_user else {}
    if not names:
        return gaze
    # A hit column has 1 or 0 while its area is on the screen, and otherwise -1 or nothing.
    hit, shown, unsure = (pd.Series("", gaze.index, dtype="str") for _ in range(3))
    for column, (stimulus, name) in names.items():
        cells = comparable(gaze.table.text[column])
        cells = cells.where(gaze.cells("stimulus") == stimulus) if stimulus else cells
        hit[cells == "1"] += AOI_SEPARATOR + name
        # A name such as "other.jpg - Face" that is never hit may belong to another file's stimulus.
        is_sure = stimulus or " - " not in name or (cells == "1").any()
        (shown if is_sure else unsure)[cells.isin(["0", "1"])] += AOI_SEPARATOR + name
    for ours, cells in {"aoi": hit, "aois_shown": shown, "aois_unsure": unsure}.items():
        gaze = gaze.with_cells(ours, cells.str[1:].mask(cells == ""))
    return gaze


def _join_areas(cell: str, known: Format) -> str | None:
    names = map(str.strip, cell.split(known.area_separator) if known.area_separator else [cell])
    return AOI_SEPARATOR.join(name for name in names if name not in known.no_area) or None


def _hit_columns(gaze: GazeTable) -> dict[str, tuple[str | None, str]]:
    """For each column such as "AOI hit [portrait - Face]", its stimulus and its area's name."""
    stimuli = sorted(gaze.cells("stimulus").dropna().unique(), key=len, reverse=True)
    # R writes a dot for each blank and punctuation mark.
    spelled = {stimulus: r"[\W_]".join(re.split(r"[\W_]", stimulus)) for stimulus in stimuli}
    names: dict[str, tuple[str | None, str]] = {}
    for column in gaze.table.columns:
        match = re.fullmatch(str(gaze.format.area_hit), column, re.IGNORECASE)
        if not match:
            continue
        owner, name = None, match[1]
        for stimulus, pattern in spelled.items():
            own = re.fullmatch(rf"{pattern}(?:\.\w+)?(?: - |\.\.\.)(.+)", name, re.IGNORECASE)
            if own:
                owner, name = stimulus, own[1]
                break
        if "[" not in column:
            name = name.replace("...", " - ").replace(".", " ").strip()
        names[column] = owner, name.replace(AOI_SEPARATOR, "/")
    return names


def _without_ignored(gaze: GazeTable) -> GazeTable:
    """Drop the format's columns that are not read, so that those left over are the user's own."""
    table, known = gaze.table, gaze.format
    theirs = {_find(table, names, ours) for ours, names in known.columns.items()}
    theirs |= {_find(table, name) for name in known.resolution}
    ignored = re.compile(f"({known.ignored}){_ANY_UNIT}")
    theirs |= {column for column in table.columns if ignored.fullmatch(name_key(column))}
    needed = {*gaze.columns.values(), *(table.find(c) for _, c in gaze.settings.columns.pairs)}
    return replace(gaze, table=table.without(filter(None, theirs - needed)))
