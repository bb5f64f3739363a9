"""Beat Saber replays as tracks."""

from pathlib import Path

import numpy as np

from analysis.streams import bsor
from analysis.streams.beat_saber import Scorer, stored_score
from analysis.streams.sources.options import Recordings
from analysis.streams.tracks import Track
from stimuli_tools.common.errors import InputError

MAX_BYTES = 100_000_000


def read_replay(path: Path) -> bsor.Replay:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: it has over {MAX_BYTES // 10**6} MB, more than any replay.")
    try:
        return bsor.parse(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: it is no whole replay ({error}). Copy it again.") from None


def track_of(replay: bsor.Replay, path: Path, max_frames: int | None = None) -> Track:
    frames = replay.frames[:max_frames]
    # The song's clock stands still or slips back a little around a pause.
    t_s = np.maximum.accumulate(frames["time_s"].astype(float).clip(0))
    if len(t_s) < 2 or not np.isfinite(t_s).all() or not np.median(np.diff(t_s)) > 1e-4:
        raise InputError(f"{path}: the replay holds no motion. Leave it out.")
    poses = frames["poses"].astype(float)
    scorer = Scorer.of(replay, t_s, poses)
    subject, recording = replay.text("player_id") or path.stem, f"{replay.text('timestamp')} {path}"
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
