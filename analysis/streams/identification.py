"""Who can be re-identified from tables of gaze, or of head and hands."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from analysis.streams.attackers.attack import (
    NETWORK_STEPS,
    Attack,
    by_network,
    by_statistics,
    unseen,
)
from analysis.streams.attackers.matching import Identification, Lineup, rank1
from analysis.streams.attackers.statistics import MIN_FRAMES
from analysis.streams.mechanisms.base import Mechanism
from analysis.streams.mechanisms.catalogue import parse_mechanisms
from analysis.streams.splits import MIN_PEOPLE, folds_of
from analysis.streams.table_tracks import tracks_in
from analysis.streams.tracks import Kind, Track, by_kind
from stimuli_tools.common.errors import GazelabWarning, InputError
from stimuli_tools.common.seeds import generator
from stimuli_tools.common.settings import suggest

ATTACKERS = ("statistics", "informed", "losses", "network")


def identify(
    gallery: pd.DataFrame,
    probe: pd.DataFrame,
    *,
    attacker: str = "statistics",
    train: pd.DataFrame | None = None,
    seed: int = 0,
    gaze: str | None = None,
    body: str | None = None,
    pool: bool = False,
    steps: int = NETWORK_STEPS,
) -> Identification:
    """Give each probe recording to the most similar person of the gallery.

    Parameters
    ----------
    gallery, probe
        Tables with ``subject``, ``recording``, ``t_ms``, and ``gaze_x_deg``, ``gaze_y_deg`` or
        poses (``head_px`` ... ``right_qw``, in metres) or both. NaN marks a lost sample. Probes
        of people outside the gallery, and recordings with almost nothing tracked, are left out
        with a warning.
    attacker
        ``"statistics"`` is quick and needs no torch. ``"informed"`` is the same attacker, who
        also counters the mechanisms `gaze` and `body`. ``"losses"`` sees only when tracking
        was lost. ``"network"`` is Eye Know You Too. Those two use the mechanisms if they are given.
    train
        What the attacker learns from; by default, the gallery.
    seed
        Seeds the network. The other attackers draw nothing at random.
    gaze, body
        The mechanisms that the tables went through, such as ``"smoothing:window_s=0.3"``.
    pool
        Judge all probes of one subject together, as one pseudonym in a shared dataset allows.
    steps
        The network's training steps.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from analysis.streams import identify
    >>> rng = np.random.default_rng(0)
    >>> def simulate(person, recording):  # Each person's gaze jitters by another amount.
    ...     x, y = rng.normal(0, 0.02 * 2**person, (2, 1000))
    ...     gaze = {"t_ms": np.arange(1000) * 10, "gaze_x_deg": x, "gaze_y_deg": y}
    ...     return pd.DataFrame(gaze).assign(subject=f"p{person}", recording=recording)
    >>> first, second = (pd.concat(simulate(p, visit) for p in range(4)) for visit in (1, 2))
    >>> found = identify(first, second)
    >>> print(found.rank1, found.chance)
    1.0 0.25
    """
    known = _known(attacker, gaze, body, steps)
    enrolled, probes = usable(gallery, "gallery"), usable(probe, "probe")
    learnt = enrolled if train is None else usable(train, "train")
    shared = set(by_kind(enrolled)) & set(by_kind(probes)) & set(by_kind(learnt))
    if not shared:
        raise InputError("The tables share no stream. Give gaze in all, or poses in all.")
    enrolled, probes, learnt = (
        [track for track in tracks if track.kind in shared] for tracks in (enrolled, probes, learnt)
    )
    lineup = _lineup(enrolled, probes)
    attack = Attack(lineup, enrolled, probes, enrolled if train is None else learnt)
    return rank1([lineup], [_scores(attack, attacker, known, steps, seed)[int(pool)]])


def cross_validate(
    table: pd.DataFrame,
    *,
    attacker: str = "statistics",
    enrol: int | None = None,
    seed: int = 0,
    gaze: str | None = None,
    body: str | None = None,
    pool: bool = False,
    steps: int = NETWORK_STEPS,
) -> Identification:
    """Identify people in four folds, each time after learning from the other three only.

    Each person's first `enrol` recordings (by default the first half, in the order of their
    names) are the gallery, and the others are probes. `seed` deals the folds. The other
    arguments are those of `identify`.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from analysis.streams import cross_validate
    >>> rng = np.random.default_rng(0)
    >>> def simulate(person, recording):  # Each person's gaze jitters by another amount.
    ...     x, y = rng.normal(0, 0.02 * 2**person, (2, 1000))
    ...     gaze = {"t_ms": np.arange(1000) * 10, "gaze_x_deg": x, "gaze_y_deg": y}
    ...     return pd.DataFrame(gaze).assign(subject=f"p{person}", recording=recording)
    >>> table = pd.concat(simulate(p, visit) for p in range(8) for visit in (1, 2))
    >>> print(cross_validate(table).chance)
    0.5
    """
    known = _known(attacker, gaze, body, steps)
    if enrol is not None and enrol < 1:
        raise InputError(f"enrol is {enrol}. Enrol at least one recording.")
    tracks = usable(table, "table")
    lineups = folds_of((track.key for track in tracks), enrol, generator(seed, "folds"))
    if not lineups:
        raise InputError(f"Four folds need {MIN_PEOPLE} people with two or more recordings each.")
    scores = [_scores(unseen(fold, tracks), attacker, known, steps, seed) for fold in lineups]
    return rank1(lineups, [score[int(pool)] for score in scores])


def is_usable(track: Track) -> bool:
    return np.isfinite(track.values).all(axis=2).any(axis=1).sum() >= MIN_FRAMES


def usable(table: pd.DataFrame, name: str) -> list[Track]:
    tracks = [track for track in tracks_in(table, name) if is_usable(track)]
    if not tracks:
        raise InputError(f"{name}: no recording has {MIN_FRAMES} tracked frames or more.")
    recordings = table.groupby(["subject", "recording"], observed=True).ngroups
    if lost := recordings - len({track.key for track in tracks}):
        message = f"{name}: {lost} of {recordings} recordings have too little tracked to be used."
        warnings.warn(message, GazelabWarning, stacklevel=3)
    return tracks


def _known(attacker: str, gaze: str | None, body: str | None, steps: int) -> dict[Kind, Mechanism]:
    if attacker not in ATTACKERS:
        raise InputError(f"There is no attacker '{attacker}'. {suggest(attacker, ATTACKERS)}")
    if steps < 10:
        raise InputError(f"steps is {steps}. The network needs 10 or more.")
    known = parse_mechanisms(gaze, body, None)
    if attacker == "informed" and not known:
        raise InputError("Tell the informed attacker the mechanism, with gaze= or body=.")
    return {} if attacker == "statistics" else known


def _lineup(enrolled: Sequence[Track], probes: Sequence[Track]) -> Lineup:
    people = tuple(sorted({track.subject for track in enrolled}))
    if len(people) < 2:
        raise InputError("gallery: it holds one person. Identification needs two or more.")
    keys = sorted({track.key for track in probes})
    known = tuple(key for key in keys if key[0] in people)
    if not known:
        raise InputError("No probe's subject is in the gallery. Use the same IDs in both tables.")
    if strangers := len(keys) - len(known):
        message = f"probe: {strangers} recordings of people outside the gallery were left out."
        warnings.warn(message, GazelabWarning, stacklevel=3)
    return Lineup(people, tuple(sorted({track.key for track in enrolled})), known)


def _scores(
    attack: Attack, attacker: str, known: Mapping[Kind, Mechanism], steps: int, seed: int
) -> np.ndarray:
    if attacker == "network":
        return by_network(attack, known, steps, seed)
    return by_statistics(attack, known, losses_only=attacker == "losses")
