"""Each attacker, from tracks to similarities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from analysis.streams.attackers.losses import loss_features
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


def losses_of(tracks: Sequence[Track], mechanism: Mechanism | None) -> Features:
    """The pattern of lost samples. Whoever knows that it was bridged looks for stillness."""
    frozen = mechanism is not None and mechanism.has("bridge")
    features = {track.key: loss_features(track, frozen) for track in tracks}
    return {key: rows for key, rows in features.items() if len(rows)}


def all_views(plain: Features, undone: Features, losses: Features) -> Features:
    """Join what is known of each window. If countering lost a window, that view is unknown."""
    joined = {}
    for key, rows in plain.items():
        second = undone[key] if len(undone.get(key, ())) == len(rows) else rows * np.nan
        stretches = np.arange(len(rows)) * len(losses[key]) // len(rows)
        joined[key] = np.hstack([rows, second, losses[key][stretches]])
    return joined


def by_statistics(
    attack: Attack, known: Mapping[Kind, Mechanism], losses_only: bool = False
) -> np.ndarray:
    """Compare statistics, and add up the streams' similarities.

    A stream whose mechanism is `known` is seen as it came, countered, and by its losses.
    """
    total = np.zeros((2, len(attack.lineup.probes), len(attack.lineup.people)))
    for kind, tracks in by_kind(attack.train).items():
        view = partial(_views, kind, common_rate_hz(tracks), known.get(kind), losses_only)
        if train := view(tracks):
            gallery = train if attack.gallery is attack.train else view(attack.gallery)
            probes = view(attack.probes)
            total += similarities(attack.lineup, gallery, probes, fit_whitening(train))
    return total


def _views(
    kind: Kind,
    rate_hz: float,
    mechanism: Mechanism | None,
    losses_only: bool,
    tracks: Sequence[Track],
) -> Features:
    tracks = [track for track in tracks if track.kind == kind]
    if losses_only:
        return losses_of(tracks, mechanism)
    plain = features_of(tracks, rate_hz)
    if mechanism is None:
        return plain
    undone = features_of([countered(track, mechanism) for track in tracks], rate_hz)
    return all_views(plain, undone, losses_of(tracks, mechanism))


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
