"""Each attacker, from tracks to similarities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from analysis.streams.attackers.matching import Features, Lineup, fit_whitening, similarities
from analysis.streams.attackers.signals import common_rate_hz
from analysis.streams.attackers.statistics import window_features
from analysis.streams.mechanisms.base import Mechanism
from analysis.streams.tracks import Kind, Track, by_kind
from stimuli_tools.common.errors import InputError, require
from stimuli_tools.common.seeds import generator

NETWORK_STEPS = 300
_WHITENING_WINDOWS = 400


@dataclass(frozen=True)
class Attack:
    """One lineup, the tracks that it names, and those that the attacker learns from."""

    lineup: Lineup
    gallery: Sequence[Track]
    probes: Sequence[Track]
    train: Sequence[Track]


def countered(track: Track, mechanism: Mechanism | None) -> Track:
    """What an attacker who knows the mechanism makes of a privatised track."""
    return track.holding(mechanism.counter(track.t_s, track.values)) if mechanism else track


def features_of(tracks: Sequence[Track], rate_hz: float) -> Features:
    features = {track.key: window_features(track, rate_hz) for track in tracks}
    return {key: rows for key, rows in features.items() if len(rows)}


def side_by_side(first: Features, second: Features) -> Features:
    """Join two views of the same windows. A second view that lost a window counts as unknown."""
    unknown = {key: np.full_like(rows, np.nan) for key, rows in first.items()}
    fitting = {key: rows for key, rows in second.items() if len(rows) == len(first.get(key, ()))}
    return {key: np.hstack([rows, fitting.get(key, unknown[key])]) for key, rows in first.items()}


def by_statistics(attack: Attack, known: Mapping[Kind, Mechanism]) -> np.ndarray:
    """Compare statistics, and add up the streams' similarities.

    A stream whose mechanism is `known` is seen twice: as it came, and countered.
    """
    total = np.zeros((2, len(attack.lineup.probes), len(attack.lineup.people)))
    for kind, tracks in by_kind(attack.train).items():
        rate_hz, mechanism = common_rate_hz(tracks), known.get(kind)
        train = _views(tracks, kind, rate_hz, mechanism)
        if train:
            same = attack.gallery is attack.train
            gallery = train if same else _views(attack.gallery, kind, rate_hz, mechanism)
            probes = _views(attack.probes, kind, rate_hz, mechanism)
            total += similarities(attack.lineup, gallery, probes, fit_whitening(train))
    return total


def _views(
    tracks: Sequence[Track], kind: Kind, rate_hz: float, mechanism: Mechanism | None
) -> Features:
    tracks = [track for track in tracks if track.kind == kind]
    plain = features_of(tracks, rate_hz)
    if mechanism is None:
        return plain
    return side_by_side(plain, features_of([countered(t, mechanism) for t in tracks], rate_hz))


def by_network(
    attack: Attack, known: Mapping[Kind, Mechanism], steps: int, seed: int
) -> np.ndarray:
    """Train one network on all the streams together, after countering the `known` mechanisms."""
    require("torch", "The network attacker")
    from analysis.streams.attackers.network import MAX_RATE_HZ, Embedder, signals_of

    kinds = by_kind(attack.train)
    rate_hz = min(MAX_RATE_HZ, *(common_rate_hz(tracks) for tracks in kinds.values()))
    train, gallery, probes = (
        signals_of([countered(t, known.get(t.kind)) for t in tracks], list(kinds), rate_hz)
        for tracks in (attack.train, attack.gallery, attack.probes)
    )
    if len({subject for subject, _ in train}) < 2:
        raise InputError("The network needs recordings of two or more people to learn from.")
    embed = Embedder(train, rate_hz, steps, generator(seed, "network", attack.lineup.people))
    whiten = fit_whitening(embed(train, max(2, _WHITENING_WINDOWS // len(train))), 0.002)
    return similarities(attack.lineup, embed(gallery), embed(probes), whiten)


def unseen(lineup: Lineup, tracks: Sequence[Track]) -> Attack:
    """The attack on one fold, which learns from everybody else."""
    gallery, probes = set(lineup.gallery), set(lineup.probes)
    return Attack(
        lineup,
        [track for track in tracks if track.key in gallery],
        [track for track in tracks if track.key in probes],
        [track for track in tracks if track.subject not in lineup.people],
    )
