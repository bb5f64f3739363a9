"""Synthetic recordings that groups of k people share.

After k-same-synth (David-John, Butler and Jain, 2023). They average the parameters of a group's
fixations and saccades. Here the members take turns to place a fixation, since a mean of positions
falls where nobody looked, and the timing comes from nobody.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from analysis.streams.frames import cleaned, low_pass
from analysis.streams.tracks import COLUMNS, SHAPES, Kind, Track, kinds_in, natural_order, tracks_in
from stimuli_tools.common.errors import InputError, counted
from stimuli_tools.common.seeds import generator, secure_generator

FIXATION_S, FIXATION_SHAPE = 0.25, 6
"""From one fixation's start to the next: the mean and the shape of a gamma distribution."""
SCATTER_DEG, TREMOR_DEG = 0.3, 0.03
NEAR_S = 0.1
"""A member whose gaze is lost this long around a fixation passes the turn on."""
BODY_FILTER_S = 0.1
MAX_NUMBERS = 200_000_000


class GroupRecording(NamedTuple):
    """One recording of one group."""

    t_s: np.ndarray
    streams: dict[Kind, np.ndarray]


class Synthesis(NamedTuple):
    """The groups, and what each of them gets."""

    k: int
    groups: list[tuple[str, ...]]
    recordings: list[dict[str, GroupRecording]]
    """For each group, by name. All groups have the same names and times."""
    left_out: int
    """How many recordings too few people have."""

    def statement(self) -> list[str]:
        """The guarantee, and what is kept and lost."""
        sizes = sorted({len(group) for group in self.groups})
        return [
            f"{sum(map(len, self.groups))} people form {counted(len(self.groups), 'group')} of "
            f"{' or '.join(map(str, sizes))}, and a group's members have the same synthetic "
            f"recordings. So a recording points to its person 1 time in {self.k} at best. What a "
            "whole group has in common may show, and so may a member for as long as all the others "
            "were lost.",
            f"Everybody has the same {len(self.recordings[0])} recordings, with the same times "
            f"and no gaps. A part that under {self.k} people have is empty for all, and "
            f"{self.left_out} such recordings were left out.",
            "Kept: where a group looked and when, and so heat maps and dwell by area; of head and "
            "hands, the group's mean pose. Not kept: anyone's scanpath, the durations of "
            "fixations, saccades, blinks, differences between people, and all other columns.",
            "Share one such copy only. One with other people or another k has other groups, and "
            "the two together can single a person out.",
        ]


def k_same(table: pd.DataFrame, k: int) -> pd.DataFrame:
    """Give groups of at least `k` people the same synthetic recordings.

    Nobody is then re-identified better than 1 in `k`. Heat maps and dwell by area are kept, and
    of poses the group's mean. Scanpaths, durations of fixations and saccades are not. It takes no
    seed, since whoever guessed it could tell which member placed each fixation.

    Parameters
    ----------
    table
        As for `identify`. Recordings of one name must be of one stimulus, and start with it.
    k
        The smallest group. The groups follow from the subjects' IDs and `k` alone.

    Returns
    -------
    pandas.DataFrame
        ``subject``, ``recording``, ``t_ms`` and the streams. Everybody has each recording that
        `k` people had, with the same times and without lost samples.

    Examples
    --------
    >>> import pandas as pd
    >>> from analysis.streams import k_same
    >>> gaze = pd.DataFrame({"t_ms": range(0, 1000, 10), "gaze_y_deg": 0.0, "recording": "clip"})
    >>> table = pd.concat(gaze.assign(subject=f"p{n}", gaze_x_deg=n) for n in range(6))
    >>> k_same(table, 3).groupby("subject")["gaze_x_deg"].mean().value_counts().tolist()
    [3, 3]
    """
    return k_same_table(table, k, "table")[0]


def k_same_table(table: pd.DataFrame, k: int, source: str) -> tuple[pd.DataFrame, Synthesis]:
    tracks, kinds = tracks_in(table, source), kinds_in(table.columns, source)
    # Plain values, since a categorical column would carry the names that were left out.
    subjects, names = ({str(v): v for v in table[c].unique()} for c in ("subject", "recording"))
    made = synthesise(tracks, subjects, k, source)
    parts: dict[str, pd.DataFrame] = {}
    for group, recordings in zip(made.groups, made.recordings, strict=True):
        own = pd.concat(_rows(shared, kinds, names[name]) for name, shared in recordings.items())
        parts |= dict.fromkeys(group, own[[column for column in own if column in table]])
    people = sorted(parts, key=natural_order)
    private = pd.concat([parts[who] for who in people], ignore_index=True)
    whose = np.repeat(np.arange(len(people)), len(private) // len(people))
    private.insert(0, "subject", pd.array([subjects[who] for who in people]).take(whose))
    return private, made


def _rows(shared: GroupRecording, kinds: Sequence[Kind], name: object) -> pd.DataFrame:
    columns: dict = {"recording": name, "t_ms": np.round(shared.t_s * 1000, 6)}
    for kind in kinds:
        values = shared.streams.get(kind, np.full(SHAPES[kind], np.nan))
        values = np.broadcast_to(values, (len(shared.t_s), *SHAPES[kind]))
        columns |= dict(zip(COLUMNS[kind], values.reshape(len(values), -1).T, strict=True))
    return pd.DataFrame(columns)


def groups_of(people: Iterable[str], k: int, source: str) -> list[tuple[str, ...]]:
    """Deal the people by their IDs, so that a second run makes the same groups."""
    order = sorted(set(people), key=lambda who: generator(0, "group", who).random())
    if not 2 <= k <= len(order):
        raise InputError(
            f"{source}: it has {len(order)} people, and k is {k}. Choose from 2 to their number.",
            option="k",
        )
    count = len(order) // k
    return [tuple(order[number::count]) for number in range(count)]


def synthesise(tracks: Sequence[Track], people: Iterable[str], k: int, source: str) -> Synthesis:
    """Make each group's version of each recording that `k` people have."""
    groups = groups_of(people, k, source)
    by_name: dict[str, list[Track]] = {}
    for track in sorted(tracks, key=lambda t: (natural_order(t.recording), t.key)):
        if len(track.t_s) > 1 and np.isfinite(track.rate_hz):
            by_name.setdefault(track.recording, []).append(track)
    donors = {name: _donors(own, k) for name, own in by_name.items()}
    donors = {name: own for name, own in donors.items() if own}
    if not donors:
        raise InputError(
            f"{source}: no recording is tracked in {k} people. Recordings of one stimulus need "
            "one name, so say which column names it, as recording=...",
            option="column",
        )
    clocks = {name: _clock(by_name[name]) for name in donors}
    width = sum(len(COLUMNS[kind]) for kind in {track.kind for track in tracks})
    if sum(map(len, groups)) * sum(count for count, _ in clocks.values()) * width > MAX_NUMBERS:
        raise InputError(
            f"{source}: giving everybody every recording takes over {MAX_NUMBERS:,} numbers. "
            "Give some of the recordings at a time, each time with all the people."
        )
    pools = {name: _pooled(own, groups, k) for name, own in donors.items()}
    usual = _usual_poses(donors.values())
    rng, recordings = secure_generator(), []
    for number, members in enumerate(_pooled(usual, groups, k)):
        own = {}
        for name, (count, rate_hz) in clocks.items():
            t_s = np.arange(count) / rate_hz
            own[name] = _shared(pools[name][number], members, usual, t_s, rng)
        recordings.append(own)
    return Synthesis(k, groups, recordings, len({t.recording for t in tracks}) - len(donors))


_T = TypeVar("_T")
_ByPart = dict[tuple[Kind, int], dict[str, _T]]
"""Something for each part of a stream, and each person who has that part."""
_Donors = _ByPart[tuple[np.ndarray, np.ndarray]]
"""The tracked times from the start, and the values."""


def _donors(tracks: Sequence[Track], k: int) -> _Donors:
    donors: _Donors = {}
    for track in tracks:
        for part, values in enumerate(np.moveaxis(cleaned(track.values), 1, 0)):
            seen = np.isfinite(values[:, 0])
            if seen.any():
                own = track.t_s[seen] - track.t_s[0], values[seen]
                donors.setdefault((track.kind, part), {})[track.subject] = own
    return {part: people for part, people in donors.items() if len(people) >= k}


def _clock(tracks: Sequence[Track]) -> tuple[int, float]:
    """The frames and rate of a recording: everybody's medians, rounded to be nobody's."""
    rate_hz = max(1, round(float(np.median([track.rate_hz for track in tracks]))))
    length_s = round(float(np.median([np.ptp(track.t_s) for track in tracks])), 1)
    return max(2, round(length_s * rate_hz)), rate_hz


def _usual_poses(recordings: Iterable[_Donors]) -> _ByPart[np.ndarray]:
    """Each person's mean pose of the head and of each hand, over the recordings that they have."""
    means: _ByPart[list[np.ndarray]] = {}
    for donors in recordings:
        for part, people in donors.items():
            if part[0] == "body":
                for who, (_, poses) in people.items():
                    means.setdefault(part, {}).setdefault(who, []).append(_mean_pose(poses))
    return {
        part: {who: _mean_pose(np.array(own)) for who, own in people.items()}
        for part, people in means.items()
    }


def _mean_pose(poses: np.ndarray) -> np.ndarray:
    rotation = Rotation.from_quat(poses[:, 3:]).mean()
    return np.concatenate([poses[:, :3].mean(axis=0), rotation.as_quat()])


def _pooled(donors: _ByPart[_T], groups: Sequence[Sequence[str]], k: int) -> list[_ByPart[_T]]:
    """For each group, the donors of its recording: `k` or more of each part."""
    chosen: list[_ByPart[_T]] = [{} for _ in groups]
    for part, people in donors.items():
        members = [[who for who in group if who in people] for group in groups]
        for pool in _pools([len(own) for own in members], k):
            shared = {who: people[who] for number in pool for who in members[number]}
            for number in pool:
                chosen[number][part] = shared
    return chosen


def _pools(sizes: Sequence[int], k: int) -> list[list[int]]:
    """Join the groups that have too few donors.

    Nobody is in two pools, since the difference of two means that overlap can be one person.
    """
    pools, short = [[number] for number, size in enumerate(sizes) if size >= k], []
    for number in (number for number, size in enumerate(sizes) if size < k):
        short.append(number)
        if sum(sizes[each] for each in short) >= k:
            pools.append(short)
            short = []
    pools[-1] += short
    return pools


def _shared(
    donors: _Donors,
    members: _ByPart[np.ndarray],
    usual: _ByPart[np.ndarray],
    t_s: np.ndarray,
    rng: np.random.Generator,
) -> GroupRecording:
    """One recording of one group. `members` are the usual poses of those who shape its body."""
    streams = {kind: np.full((len(t_s), *SHAPES[kind]), np.nan) for kind, _ in donors}
    for part, people in sorted(donors.items()):
        kind, number = part
        if kind == "gaze":
            streams[kind][:, number] = _scanpath(list(people.values()), t_s, rng)
            continue
        # The donors give the motion, and the same members give the body in every recording. The
        # plain means of five members and of four would differ by the height of the fifth.
        of_donors = _mean_pose(np.array([usual[part][who] for who in people]))
        of_members = _mean_pose(np.array(list(members[part].values())))
        streams[kind][:, number] = _moved(_mean(list(people.values()), t_s), of_donors, of_members)
    return GroupRecording(t_s, streams)


def _moved(poses: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Shift and turn each pose by what takes the pose `start` to `end`."""
    turn = Rotation.from_quat(start[3:]).inv() * Rotation.from_quat(end[3:])
    quaternions = (Rotation.from_quat(poses[:, 3:]) * turn).as_quat()
    moved = np.column_stack([poses[:, :3] + end[:3] - start[:3], quaternions])
    return cleaned(moved[:, None])[:, 0]


def _scanpath(
    donors: Sequence[tuple[np.ndarray, np.ndarray]], t_s: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    count = len(donors) * (int(2 * t_s[-1] / FIXATION_S) // len(donors) + 4)
    lengths_s = rng.gamma(FIXATION_SHAPE, FIXATION_S / FIXATION_SHAPE, count)
    starts_s = lengths_s.cumsum() - lengths_s
    places = _places(donors, np.minimum(starts_s + lengths_s / 2, t_s[-1]), rng)
    places += rng.normal(0, SCATTER_DEG, places.shape)
    now = starts_s.searchsorted(t_s, side="right") - 1
    jumps = np.diff(places, axis=0, prepend=places[:1])[now]
    # A minimum-jerk saccade on the main sequence, of 21 ms and 2.2 ms a degree.
    done = np.minimum((t_s - starts_s[now]) / (0.021 + 0.0022 * np.hypot(*jumps.T)), 1)
    to_go = 1 - done**3 * (10 - 15 * done + 6 * done**2)
    return places[now] - to_go[:, None] * jumps + rng.normal(0, TREMOR_DEG, jumps.shape)


def _places(
    donors: Sequence[tuple[np.ndarray, np.ndarray]], t_s: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Where one of the donors looked at each time. Each has one turn in a round."""
    places, absences = [], []
    for own_s, gaze in donors:
        nearest = np.rint(np.interp(t_s, own_s, np.arange(len(own_s)))).astype(int)
        places.append(gaze[nearest])
        absences.append(np.abs(own_s[nearest] - t_s) // NEAR_S)
    seats = np.arange(len(donors))
    rounds = rng.permuted(np.tile(seats, (len(t_s) // len(seats), 1)), axis=1)
    waits = (np.repeat(rounds, len(seats), axis=0).T - np.arange(len(t_s))) % len(seats)
    chosen = (waits + len(seats) * np.array(absences)).argmin(axis=0)
    return np.array(places)[chosen, np.arange(len(t_s))]


def _mean(donors: Sequence[tuple[np.ndarray, np.ndarray]], t_s: np.ndarray) -> np.ndarray:
    poses = np.array([[np.interp(t_s, own_s, c) for c in pose.T] for own_s, pose in donors])
    turns = poses[:, 3:]
    turns *= np.where((turns * turns[0]).sum(axis=1, keepdims=True) < 0, -1, 1)
    return low_pass(t_s, poses.mean(axis=0).T[:, None], BODY_FILTER_S)[:, 0]
