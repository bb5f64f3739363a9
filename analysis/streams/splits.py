"""Who is enrolled, who is probed and whom the attacker may learn from."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from analysis.streams.attackers.matching import Key, Lineup
from analysis.streams.tracks import Track, natural_order
from stimuli_tools.common.errors import InputError

FOLDS = 4
MIN_PEOPLE = 2 * FOLDS


def recordings_of(keys: Iterable[Key]) -> dict[str, list[Key]]:
    """Each subject's recordings, in the order of their names."""
    recordings: dict[str, list[Key]] = {}
    for key in sorted(set(keys), key=lambda key: (key[0], natural_order(key[1]), key[1])):
        recordings.setdefault(key[0], []).append(key)
    return recordings


def folds_of(keys: Iterable[Key], enrol: int | None, rng: np.random.Generator) -> list[Lineup]:
    """Deal the people with two or more recordings into four lineups, or none if they are too few.

    A person's first `enrol` recordings (by default, the first half) are the gallery.
    """
    recordings = {who: own for who, own in recordings_of(keys).items() if len(own) > 1}
    if len(recordings) < MIN_PEOPLE:
        return []
    cuts = {who: min(enrol or len(own) // 2, len(own) - 1) for who, own in recordings.items()}
    order = rng.permutation(list(recordings)).tolist()
    return [
        Lineup(
            people,
            tuple(key for who in people for key in recordings[who][: cuts[who]]),
            tuple(key for who in people for key in recordings[who][cuts[who] :]),
        )
        for people in (tuple(order[fold::FOLDS]) for fold in range(FOLDS))
    ]


def halved(tracks: Sequence[Track]) -> list[Track]:
    """Cut each recording in two, for people who have only one."""
    halves = []
    for track in tracks:
        middle = len(track.t_s) // 2
        halves += [
            Track(track.subject, f"{track.recording} {name}", track.t_s[rows], track.values[rows])
            for name, rows in (("half 1", slice(middle)), ("half 2", slice(middle, None)))
        ]
    return halves


def chimera(gaze: Sequence[Track], body: Sequence[Track], rng: np.random.Generator) -> list[Track]:
    """Join people of two datasets at random, each used once (the paper's Algorithm 1).

    A chimera's n-th recording is the n-th of both its people. Whatever is left over is dropped.
    """
    if not (gaze and body):
        raise InputError("Chimeras need recordings of gaze and recordings of head and hands.")
    sides = [recordings_of(track.key for track in side) for side in (gaze, body)]
    pairs = zip(*(rng.permutation(list(side)).tolist() for side in sides), strict=False)
    tracks = [{track.key: track for track in side} for side in (gaze, body)]
    return [
        replace(track_of[key], subject=f"{eyes} + {limbs}", recording=str(number))
        for eyes, limbs in pairs
        for number, keys in enumerate(zip(sides[0][eyes], sides[1][limbs], strict=False), start=1)
        for track_of, key in zip(tracks, keys, strict=True)
    ]
