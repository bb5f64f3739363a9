"""Privatised and synthetic copies of the user's files, each in its own form, names and units."""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.dataset.sharing import LONGEST_UPTIME_MS, REPLACED_IDS, aliases_of
from analysis.dataset.store import load_dataset
from analysis.streams import bsor
from analysis.streams.beat_saber import read_replay, track_of
from analysis.streams.dataset_copies import write_k_same_dataset, write_private_dataset
from analysis.streams.frames import to_px
from analysis.streams.mechanisms.base import Mechanism, noise_source
from analysis.streams.privatization import privatize_table, require_mechanisms
from analysis.streams.reading import (
    PIXEL_COLUMNS,
    ReadOptions,
    expand,
    read_table_file,
)
from analysis.streams.synthesis import k_same_table
from analysis.streams.tracks import GAZE_COLUMNS, POSITIONS, Kind
from stimuli_tools.common.csv_text import write_csv
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import replacing_file
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.workers import Workers

_PERSONAL = ("player_id", "player_name", "platform", "tracking_system", "headset", "controller")


@dataclass
class _Copy:
    """Where a file's copy goes, and what stands there for the IDs that may be names."""

    path: Path
    may_rename: bool
    aliases: dict[str, str]
    """Shared by all files of one command, so that a person has one code in them."""

    def without_names(self, table: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
        """`columns` says what the table calls ``subject`` and ``recording``."""
        if columns.get("subject") not in table:
            return table
        new = aliases_of(table[columns["subject"]].dropna().astype(str))
        own = {name: self.aliases.setdefault(name, new[name]) for name in new}
        if not own:
            return table
        self.rename(_replaced(self.path.stem, own))
        named = table.columns.intersection([columns["subject"], columns.get("recording")])
        return table.assign(**{name: _replaced_in(table[name], own) for name in named})

    def rename(self, stem: str) -> None:
        if self.may_rename:
            self.path = self.path.with_stem(stem)


def _replaced(text: str, aliases: Mapping[str, str]) -> str:
    folded = {name.casefold(): alias for name, alias in aliases.items()}
    names = "|".join(map(re.escape, sorted(aliases, key=len, reverse=True)))
    return re.sub(rf"(?i)(?<![^\W_])({names})(?![^\W_])", lambda m: folded[m[0].casefold()], text)


def _replaced_in(cells: pd.Series, aliases: Mapping[str, str]) -> pd.Series:
    texts = {cell: _replaced(str(cell), aliases) for cell in cells.dropna().unique()}
    return cells.map(texts)


def privatize_all(
    paths: Sequence[Path],
    out: Path,
    mechanisms: Mapping[Kind, Mechanism],
    options: ReadOptions,
    keep: Sequence[str],
    seed: int | None,
    workers: Workers,
) -> list[str]:
    """Write one file or dataset to `out`, or several into it. Return what the user should know."""
    files, notes = expand(paths), []
    is_one = files == list(paths[:1]) and (files[0].is_dir() or bool(out.suffix))
    targets = [out if is_one else out / _name_of_copy(file) for file in files]
    if len({str(target).casefold() for target in targets}) < len(targets):
        raise InputError("Two of the files have the same name. Privatise them one by one.")
    for target in targets:
        refuse_existing(target)
    aliases: dict[str, str] = {}
    for file, target in zip(files, targets, strict=True):
        copy = _Copy(target, may_rename=not is_one, aliases=aliases)
        if file.is_dir():
            require_mechanisms(["gaze"], mechanisms, str(file))
            dataset, gaze = load_dataset(file), mechanisms["gaze"]
            notes += write_private_dataset(dataset, target, gaze, keep, seed, workers)
        elif file.suffix.lower() == ".bsor":
            notes += _write_private_replay(file, copy, mechanisms, seed)
        else:
            notes += _write_private_table(file, copy, mechanisms, options, keep, seed)
    return list(dict.fromkeys(notes))


def refuse_existing(target: Path) -> None:
    if target.is_file():
        raise InputError(
            f"{target} exists, and is never overwritten. Choose another place.", option="out"
        )


def _name_of_copy(path: Path) -> str:
    is_kept = path.is_dir() or path.suffix.lower() in (".parquet", ".bsor")
    return path.resolve().name if is_kept else f"{path.stem}.csv"


def write_k_same(paths: Sequence[Path], out: Path, k: int, options: ReadOptions) -> list[str]:
    """Write one table or dataset, and return what the user should know."""
    files = expand(paths)
    if len(files) == 1 and files[0].is_dir():
        return write_k_same_dataset(load_dataset(files[0]), out, k)
    odd = [file for file in files if file.is_dir() or file.suffix.lower() == ".bsor"]
    if odd:
        raise InputError(f"{odd[0]}: groups are made from tables, or from one dataset by itself.")
    # One table, since which files there are would tell who has which recording.
    target = out if out.suffix else out / "synthetic.csv"
    refuse_existing(target)
    check_target(target)
    read = [read_table_file(file, options) for file in files]
    private, made = k_same_table(pd.concat(file.ours for file in read), k, str(paths[0]))
    if len(files) == 1:  # A table without that column is named by its whole path.
        private["recording"] = private["recording"].replace(str(files[0]), files[0].stem)
    private = in_their_units(private, options).assign(
        t_s=private["t_ms"] / 1000, t_ms=private["t_ms"] / options.ms_per_time_unit, gaze_valid=1
    )
    names = {"subject": "subject", "recording": "recording"}
    for file in read:
        names |= file.names
    kept = [ours for ours in names if ours in private]
    copy = _Copy(target, may_rename=False, aliases={})
    write_table(copy.without_names(private[kept].rename(columns=names), names), target)
    return made.statement()


def _write_private_table(
    path: Path,
    copy: _Copy,
    mechanisms: Mapping[Kind, Mechanism],
    options: ReadOptions,
    keep: Sequence[str],
    seed: int | None,
) -> list[str]:
    """Write the table privatised, in its own names and units. Return what the user should know."""
    check_target(copy.path)
    file = read_table_file(path, options)
    private = privatize_table(file.ours, mechanisms, seed, str(path))
    if "gaze_valid" in file.names and GAZE_COLUMNS[0] in private:
        # The raw column would show bridged gaps, and a tracker's confidence is itself personal.
        given = file.theirs[file.names["gaze_valid"]]
        is_flag = pd.api.types.is_bool_dtype(given)
        private["gaze_valid"] = private[GAZE_COLUMNS[0]].notna().astype(bool if is_flag else int)
    private, plain = in_their_units(private, options), {"subject", "recording", "t_ms", "t_s"}
    changed = {t: private[o] for o, t in file.names.items() if o in private and o not in plain}
    kept = {file.names[name] for name in plain & set(file.names)} | set(changed)
    kept |= {_column(name, list(file.theirs), path) for name in keep}
    table = file.theirs[[name for name in file.theirs if name in kept]].assign(**changed)
    notes = []
    if file.ours["t_ms"].min() > LONGEST_UPTIME_MS:
        clock = table[file.names.get("t_ms") or file.names["t_s"]]
        table[clock.name] = clock - clock.groupby(file.ours["subject"]).transform("min")
        notes.append("The times told the date, so each person's now count from 0.")
    subject = file.names.get("subject")
    if subject not in keep and (coded := copy.without_names(table, file.names)) is not table:
        table = coded
        notes.append(REPLACED_IDS.format(f"the values of {subject}"))
    write_table(table, copy.path)
    dropped = ", ".join(name for name in file.theirs if name not in kept)
    advice = "They may come from the raw streams; keep one only if it does not."
    return [*notes, f"These columns were left out: {dropped}. {advice}"] if dropped else notes


def check_target(out: Path) -> None:
    if out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{out}: a table is written as .csv or .parquet. Choose such a name.")


def in_their_units(table: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    if options.centimetres:
        table = table.assign(**{n: table[n] * 100 for n in POSITIONS if n in table})
    if options.screen and GAZE_COLUMNS[0] in table:
        pixels = to_px(options.screen, table[GAZE_COLUMNS].to_numpy())
        table = table.assign(**dict(zip(PIXEL_COLUMNS, pixels, strict=True)))
    return table


def write_table(table: pd.DataFrame, out: Path) -> None:
    with replacing_file(out) as draft:
        if out.suffix.lower() == ".csv":
            write_csv(table, draft)
        else:
            table.to_parquet(draft, index=False)


def _column(name: str, columns: list[str], path: Path) -> str:
    if name not in columns:
        raise InputError(f"{path}: it has no column '{name}' to keep. {suggest(name, columns)}")
    return name


def _write_private_replay(
    path: Path, copy: _Copy, mechanisms: Mapping[Kind, Mechanism], seed: int | None
) -> list[str]:
    """Write the replay with privatised frames, and without what was measured from the raw ones."""
    require_mechanisms(["body"], mechanisms, str(path))
    if copy.path.suffix.lower() != ".bsor":
        raise InputError(f"{copy.path}: a replay is written as .bsor. Choose such a name.")
    replay = read_replay(path)
    track = track_of(replay, path)
    rng = noise_source(mechanisms["body"], seed, path.name)
    poses = mechanisms["body"].apply(track.t_s, track.values, rng)
    frames = np.zeros(len(poses), bsor.FRAME)
    frames["time_s"], frames["poses"] = replay.frames["time_s"], np.nan_to_num(poses)
    info = replay.info | dict.fromkeys(_PERSONAL, b"") | {"timestamp": b"0", "height_m": 0.0}
    # The notes are placed by the true height, which a score would give away.
    scorer = None if mechanisms["body"].has("ldp") else track.score_of
    info["score"] = scorer(poses) if scorer else 0
    # The game names a replay after its player's ID and the date.
    players = [replay.text(name).casefold() for name in ("player_id", "player_name")]
    if re.search(r"\d{6}", path.stem) or any(
        each in path.stem.casefold() for each in players if each
    ):
        copy.rename(f"replay-{secrets.token_hex(4)}")
    with replacing_file(copy.path) as draft:
        draft.write_bytes(bsor.motion_only(info, frames))
    score = "their new score" if scorer else "no score"
    return [
        f"Replays keep no player, devices, date, heights or cuts, and get {score}. The song and "
        "the game's settings stay, left-handedness too. A name that tells the player is replaced."
    ]
