"""Beat Saber replays (BSOR), through py-bsor."""

import io
import struct
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from bsor.Bsor import BSException, Bsor, make_bsor

from analysis.streams.beat_saber import Scorer, stored_score
from analysis.streams.mechanisms.base import Mechanism, noise_source
from analysis.streams.privatization import require_mechanisms
from analysis.streams.sources.options import Recordings
from analysis.streams.tracks import Kind, Track
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import replacing_file

MAX_BYTES = 100_000_000
_HANDLES = ("head", "left_hand", "right_hand")
_FIELDS = ("x", "y", "z", "x_rot", "y_rot", "z_rot", "w_rot")
_PERSONAL = ("playerId", "playerName", "platform", "trackingSystem", "hmd", "controller")


class _WholeReads(io.BytesIO):
    """py-bsor takes the end of a file for zeros, and so would accept one that is cut short."""

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if len(data) < (size or 0):
            raise EOFError("it ends too early")
        return data

    def peek(self, size: int) -> bytes:
        """Hide the optional sections, which are not needed, and not all known to py-bsor."""
        return b""


def read_replay(path: Path) -> Bsor:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: it has over {MAX_BYTES // 10**6} MB, more than any replay.")
    try:
        replay = make_bsor(_WholeReads(path.read_bytes()))
    except (BSException, EOFError, ValueError, struct.error) as error:
        raise InputError(f"{path}: it is no whole replay ({error}). Copy it again.") from None
    return replay


def track_of(replay: Bsor, path: Path, max_frames: int | None = None) -> Track:
    frames = replay.frames[:max_frames]
    # The song's clock stands still or slips back a little around a pause.
    t_s = np.maximum.accumulate([0.0, *(frame.time for frame in frames)])[1:]
    if len(t_s) < 2 or not np.isfinite(t_s).all() or not np.median(np.diff(t_s)) > 1e-4:
        raise InputError(f"{path}: the replay holds no motion. Leave it out.")
    parts = [getattr(frame, handle) for frame in frames for handle in _HANDLES]
    poses = np.reshape([part.position + part.rotation for part in parts], (-1, 3, 7))
    scorer = Scorer.of(replay, t_s, poses)
    subject, recording = replay.info.playerId or path.stem, f"{replay.info.timestamp} {path}"
    return Track(subject, recording, t_s, poses, score_of=scorer if len(scorer.cut_s) else None)


def read_tracks(path: Path, max_numbers: int) -> Recordings:
    replay = read_replay(path)
    track = track_of(replay, path, max_numbers // 21)
    found = Recordings([track], shortened=len(track.t_s) < len(replay.frames))
    if track.score_of and not found.shortened:
        share = track.score_of(track.values) / max(stored_score(replay), 1)
        if abs(share - 1) > 0.05:
            found.notes.append(
                f"{path.name}: its untouched motion rescores to {share:.0%} of its stored cuts, so "
                "its score is a poor guide. Its notes may lie off the standard grid."
            )
    return found


def write_private(
    path: Path, out: Path, mechanisms: Mapping[Kind, Mechanism], seed: int | None
) -> list[str]:
    """Write the replay with privatised frames, and without what was measured from the raw ones."""
    require_mechanisms(["body"], mechanisms, str(path))
    if out.suffix.lower() != ".bsor":
        raise InputError(f"{out}: a replay is written as .bsor. Choose such a name.")
    replay = read_replay(path)
    track = track_of(replay, path)
    poses = mechanisms["body"].apply(track.t_s, track.values, noise_source(seed, path.name))
    for frame, pose in zip(replay.frames, np.nan_to_num(poses).tolist(), strict=True):
        frame.fps = 0
        for handle, numbers in zip(_HANDLES, pose, strict=True):
            vars(getattr(frame, handle)).update(zip(_FIELDS, numbers, strict=True))
    vars(replay.info).update(dict.fromkeys(_PERSONAL, ""), timestamp="0", height=0.0)
    replay.info.score = track.score_of(poses) if track.score_of else 0
    replay.notes, replay.walls, replay.heights, replay.pauses = [], [], [], []
    with replacing_file(out) as draft, draft.open("wb") as file:
        replay.write(file)
    return ["Replays keep no player, devices, date, heights or cuts, and get their new score."]
