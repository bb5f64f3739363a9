"""What is inferred about a table that no format describes. A known format never comes here.

Each inference needs evidence in the table's own cells, and yields to --column.
"""

import re
from collections.abc import Mapping

import pandas as pd

from analysis.importing.columns import ID_NAMES, ColumnMap
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.messages import PHASES
from stimuli_tools.common.table_rows import name_key
from stimuli_tools.common.user_table import UserTable

SAMPLE_WORDS = ("smp", "sample", "eye tracker")
_OTHER_ROWS = r"msg|mess|event|e?fix|e?sac|e?blink|key|mouse"
_KIND_PATTERNS = {
    "fixation": r"e?fix(ation)?s?( [lrb])?",
    "saccade": r"e?sacc?(ade)?s?( [lrb])?",
    "blink": r"e?blinks?( [lrb])?",
}
OTHER_THAN_FIXATION = "|".join([*SAMPLE_WORDS, _KIND_PATTERNS["saccade"], _KIND_PATTERNS["blink"]])
"""Without a cell that matches this, no column can tell kinds of rows apart."""
_MOST_ROW_TYPES = 12
_LIKE_AN_ID = re.compile(r"(?i)partic|subj|proband|person|observer|viewer|user|^(vp|pp|p?id|sub)")
_LIKE_A_LOSS = re.compile(r"(?i)los[st]|invalid|missing|blink")
_VALIDITY_NAME = r"(is|gaze|point|eye|sample|data|code|flag|{eye})*".join(["", "valid(ity)?", ""])
_VALID_WORDS = dict.fromkeys(["valid", "true", "yes", "wahr"], True)
_VALID_WORDS |= dict.fromkeys(["invalid", "false", "no", "falsch"], False)


def infer_columns(table: UserTable, found: Mapping[str, str], given: ColumnMap) -> dict[str, str]:
    """Add the columns that have none of our names, but whose values say what they are."""
    inferred = dict(found)
    keys = [found[ours] for ours in ("participant", "task", "trial", "stimulus") if ours in found]
    trials = table.text.assign(_all=0).groupby([*keys, "_all"], dropna=False).ngroup()
    some = table.text.iloc[:: len(table.text) // 2000 + 1]
    for column in table.columns:
        if column not in found.values() and 0 < some[column].nunique() <= _MOST_ROW_TYPES:
            words = table.text[column].str.lower()
            if _marks_samples(words):
                inferred.setdefault("row_type", column)
            elif _marks_events(words, trials):
                inferred.setdefault("event", column)
    for prefix in ("", "left_", "right_"):
        point = [found.get(f"{prefix}{axis}_px") for axis in "xy"]
        if all(point) and "time_ms" in found and not {"validity", f"{prefix}validity"} & {*found}:
            flags = _validity_column(table, prefix.rstrip("_"), table.text[point], trials)
            inferred |= {f"{prefix}validity": flags} if flags else {}
    # Many studies have a `phase` that means something else.
    is_unsure = "phase" in found and not given.find_given(table, "phase")
    if is_unsure and not table.text[found["phase"]].str.lower().isin(PHASES).all():
        del inferred["phase"]
    return inferred


def find_participants(table: UserTable) -> str | None:
    """The column of IDs, if it has a usual name. Refuses a table that seems to have another."""
    if column := table.find(*ID_NAMES):
        return column
    for column in filter(_LIKE_AN_ID.search, table.columns):
        files = table.by_file(table.text[column].dropna())
        if any(1 < (values != values.shift()).sum() <= len(values) / 2 for values in files):
            raise InputError(
                f"{table.path}: '{column}' seems to say whose each row is. If so, add --column "
                f"participant={column}. If the file is one person's, rename that column."
            )
    return None


def event_kinds(words: pd.Series) -> pd.Series:
    """For each cell fixation, saccade or blink, and NaN if it names none of them."""
    words = words.str.lower()
    kinds = pd.Series(index=words.index, dtype="str")
    for kind, pattern in _KIND_PATTERNS.items():
        kinds[words.str.fullmatch(pattern)] = kind
    return kinds


def read_validity(table: UserTable, column: str, point: pd.DataFrame) -> pd.Series:
    """Whether each row is valid: by words, by 1 against 0, or by Tobii's codes from 0 to 4.

    `point` has the cells of the position, if there is one. Lost gaze is missing or stands still,
    which tells which of 0 and 1 means lost.
    """
    if _LIKE_A_LOSS.search(column):  # Such as TrackLoss, which is true where gaze is lost.
        return ~table.flags(column).fillna(False).astype(bool)
    words = table.text[column].str.lower()
    if words.dropna().isin(_VALID_WORDS).all():
        return words.map(_VALID_WORDS).eq(True)
    codes = table.numbers(column)
    odd = codes.notna() & ~codes.isin(range(5))
    if odd.any():
        cause = "says no validity. Write valid or invalid, 1 or 0, or Tobii's codes from 0 to 4."
        raise table.fault(column, odd, cause)
    is_tobii = codes.max() > 1 or ("validity" in column.lower() and codes.mean() < 0.5)
    if set(codes.dropna()) == {0, 1}:
        still = _is_still(point).groupby(codes).mean()
        if still.min() < 0.5 < still.max():
            return codes == still.idxmin()
        if is_tobii:
            table.note(
                f"{table.path}: 0 and 1 in '{column}' were taken as Tobii's codes, by which both "
                "are valid. If one means lost gaze, write valid and invalid instead."
            )
    return codes <= 1 if is_tobii else codes == 1


def _marks_samples(words: pd.Series) -> bool:
    marked = words.isin(SAMPLE_WORDS)
    if marked.mean() <= 0.3:
        return False
    # In a memory task, "sample" is a part of the trial, beside "test".
    return "sample" not in set(words[marked]) or words[~marked].str.match(_OTHER_ROWS).all()


def _marks_events(words: pd.Series, trials: pd.Series) -> bool:
    """A task may be called saccade and another fixation, but these do not alternate in a trial."""
    named = set(event_kinds(words.drop_duplicates()).dropna())
    if "fixation" not in named or len(named) < 2:
        return False
    return bool((event_kinds(words).groupby(trials).nunique() > 1).any())


def _validity_column(
    table: UserTable, eye: str, point: pd.DataFrame, trials: pd.Series
) -> str | None:
    pattern = _VALIDITY_NAME.format(eye=eye or "eye")
    named = [column for column in table.columns if re.fullmatch(pattern, name_key(column))]
    for column in sorted(named, key=lambda name: eye not in name.lower()):
        values = table.text[column]
        still = _is_still(point).groupby(values).mean()
        # In a cueing study, validity is a condition: the same throughout a trial, with gaze in all.
        varies = (values.groupby(trials).nunique() > 1).any()
        if varies or (still.min() < 0.5 and still.get("4", 0) > 0.9):
            return column
    return None


def _is_still(point: pd.DataFrame) -> pd.Series:
    return (point.isna() | (point == point.shift())).all(axis=1)
