"""Privatised and synthetic copies of a dataset.

Their tables hold what `analysis.dataset.sharing` lets pass. Their samples are privatised or
synthetic, and their fixations, saccades and blinks are detected anew from those.
"""

import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import mode
from typing import cast

import numpy as np
import pandas as pd

from analysis.dataset import sharing
from analysis.dataset.layout import Layout
from analysis.dataset.sample_events import events_by_screen, events_of_samples
from analysis.dataset.sample_files import Shifts, read_samples, shifted, shifts_of
from analysis.dataset.schema import EVENT_TABLES, STIMULUS, TRIAL_KEY, screen_columns
from analysis.dataset.store import save_dataset
from analysis.dataset.tables import Dataset, DatasetInfo
from analysis.dataset.tidy import write_samples
from analysis.events.settings import EventSettings
from analysis.streams import timing
from analysis.streams.frames import to_px
from analysis.streams.mechanisms.base import Mechanism, noise_source
from analysis.streams.reading import (
    Screens,
    screens_by_participant,
    trials_in,
)
from analysis.streams.synthesis import GroupRecording, synthesise
from analysis.streams.tracks import Track
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import validate
from stimuli_tools.common.stored import versions
from stimuli_tools.common.workers import Workers
from stimuli_tools.geometry import Screen

_BETWEEN_TRIALS_S = 0.01
_SHOWN = ["task", "kind", "stimulus", "aoi_set"]
"""Trials that agree in these are one recording. Their numbers would give a person's order."""


def write_private_dataset(
    dataset: Dataset,
    out: Path,
    mechanism: Mechanism,
    keep: Sequence[str],
    seed: int | None,
    workers: Workers,
) -> list[str]:
    """Write the privatised dataset, and return what the user should know."""
    shared, left_out, _, aliases = sharing.shareable(dataset, sharing.PRIVATE_COPY, keep)
    screens, settings = screens_by_participant(shared), event_settings(shared)
    refuse_used_folder(out)
    timings = {} if "stimulus_duration_ms" in keep else timing.timings_of(shared)
    notes = [
        "Left out: pupil size, the second eye, calibrations, messages and the tracker's clock.",
        *left_out,
        *timing.describe(timings),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        files = {who: Path(scratch, f"{number}.parquet") for number, who in enumerate(screens)}
        work = partial(_privatize_participant, aliases, mechanism, timings, settings, seed)
        pieces = [
            (
                who,
                shared.sample_files[who],
                shifts_of(dataset.trials, who),
                screens[who],
                files[who],
            )
            for who in files
        ]
        made = workers.map(work, pieces, "Privatising")
        tables = shared.tables
        tables |= {name: pd.concat(own[name] for own in made) for name in made[0]}
        tables |= _with_times_of_copy(shared, tables["phases"], timings)
        how = f"Gaze was privatised with {mechanism}, and the events were detected from that."
        info = info_of_copy(shared, [how, *notes], mechanism=str(mechanism))
        files = {who: file for who, file in files.items() if file.exists()}
        copy = Dataset.from_tables(info, tables, files, dataset.folder)
        save_dataset(sharing.under_aliases(copy, aliases), out)
    return [*notes, "IDs that are codes, conditions, and answers by key or click pass."]


def info_of_copy(shared: Dataset, notes: Sequence[str], **how: object) -> DatasetInfo:
    """The description of a copy that is made from the `shared` part of a dataset."""
    info, events = shared.info, event_settings(shared).model_dump()
    provenance = {"command": "gazelab streams privatize", **how, "events": events}
    # A study draws its identity at random. Any other is a hash of the raw fixations.
    is_of_study = info.provenance.get("command") == "gazelab export"
    changes = {
        "identity": info.identity if is_of_study else None,
        "provenance": provenance | {"versions": versions()},
        "notes": tuple(notes),
    }
    return info.model_copy(update=changes)


def refuse_used_folder(out: Path) -> None:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists, and may hold what comes from raw gaze. Name a new folder.")


def event_settings(dataset: Dataset) -> EventSettings:
    settings = validate(EventSettings, dataset.info.provenance.get("events", {}), dataset.folder)
    return EventSettings() if settings.detector == "tracker" else settings


def _with_times_of_copy(
    shared: Dataset, spans: pd.DataFrame, timings: Mapping[str, timing.Timing]
) -> dict[str, pd.DataFrame]:
    """The trials and phases, with the onsets and durations that the copy's own samples have."""
    phases = shared.phases.drop(columns=["onset_ms", "duration_ms"])
    phases = phases.merge(spans, on=[*TRIAL_KEY, "phase"])
    equalised = [task for task, own in timings.items() if own.stimulus_ms]
    timed = spans[(spans["phase"] == STIMULUS) & ~spans["task"].isin(equalised)]
    of_copy_ms = shared.trials[TRIAL_KEY].merge(timed, "left", TRIAL_KEY)["duration_ms"]
    durations_ms = shared.trials["stimulus_duration_ms"].fillna(of_copy_ms)
    return {"phases": phases, "trials": shared.trials.assign(stimulus_duration_ms=durations_ms)}


def _privatize_participant(
    aliases: Mapping[str, str],
    mechanism: Mechanism,
    timings: Mapping[str, timing.Timing],
    settings: EventSettings,
    seed: int | None,
    piece: tuple[str, Path, Shifts, Screens, Path],
) -> dict[str, pd.DataFrame]:
    """Write one participant's privatised samples, and return the events and phases in them."""
    participant, source, shifts_px, screens, target = piece
    samples = shifted(read_samples(source), shifts_px)
    time_ms = samples["time_ms"].to_numpy(float)
    phases = samples["phase"].astype("str").fillna("").to_numpy(object)
    # The mechanism gets the trials in one run, so that a privacy budget spans neighbouring ones.
    # They follow each other at once and by number, since gaze decided the pauses and the repeats.
    step = mechanism.start("gaze", noise_source(mechanism, seed, participant))
    clock_s, rows, parts = 0.0, [np.empty(0, int)], []
    for trial in sorted(trials_in(samples, screens), key=lambda trial: trial.key):
        chosen, own_ms = np.arange(len(trial.rows)), time_ms[trial.rows]
        if trial.key[0] in timings:
            chosen, own_ms = timing.equalised_samples(
                own_ms, phases[trial.rows], timings[trial.key[0]]
            )
        if not len(chosen) or np.isnan(own_ms).any():
            continue
        t_s, gaze_deg = clock_s + (own_ms - own_ms[0]) / 1000, trial.gaze_deg[chosen]
        step(t_s, gaze_deg)
        clock_s = t_s[-1] + _BETWEEN_TRIALS_S
        x_px, y_px = np.array(to_px(screens[trial.key], gaze_deg), np.float32)
        # The better tracked eye would tell of the losses that were just hidden.
        eye = "left" if mechanism.has("bridge") else trial.eye
        times = {"time_ms": own_ms, "tracker_ms": own_ms}
        parts.append(pd.DataFrame(times | {f"{eye}_x_px": x_px, f"{eye}_y_px": y_px}))
        rows.append(trial.rows[chosen])
    private = samples[[*TRIAL_KEY, "phase"]].iloc[np.concatenate(rows)].reset_index(drop=True)
    if parts:
        private = private.join(pd.concat(parts, ignore_index=True))
        write_samples(private.assign(participant=aliases.get(participant, participant)), target)
    spans = timing.phase_spans(private.reindex(columns=[*TRIAL_KEY, "phase", "time_ms"]))
    return events_by_screen(private, screens, settings) | {"phases": spans}


def write_k_same_dataset(dataset: Dataset, out: Path, k: int) -> list[str]:
    original = dataset
    dataset, _, _, aliases = sharing.shareable(original, sharing.PRIVATE_COPY)
    screens, settings = screens_by_participant(dataset), event_settings(dataset)
    refuse_used_folder(out)
    people = sorted(screens)
    # A screen of a person's own would single them out, so all get the most common one.
    screen = mode(screen for own in screens.values() for screen in own.values())
    shown, tracks = _viewings(dataset, original, screens, screen)
    made = synthesise(tracks, people, k, str(dataset.folder))
    trials = shown.loc[list(made.recordings[0])]
    trials = trials.assign(
        **screen_columns(screen),
        trial=trials.groupby("task").cumcount() + 1,
        rate_hz=[round(1 / shared.t_s[1]) for shared in made.recordings[0].values()],
    )
    frames = np.array([len(shared.t_s) for shared in made.recordings[0].values()])
    trials["stimulus_duration_ms"] = 1000 * frames / trials["rate_hz"]
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in ("trials", *EVENT_TABLES.values())}
    with tempfile.TemporaryDirectory() as scratch:
        files = {who: Path(scratch, f"{number}.parquet") for number, who in enumerate(people)}
        for group, recordings in zip(made.groups, made.recordings, strict=True):
            samples = _samples(recordings, trials, screen)
            own = events_of_samples(samples, screen, settings) | {"trials": trials}
            for who in group:
                write_samples(samples.assign(participant=aliases.get(who, who)), files[who])
                for name, table in own.items():
                    parts[name].append(table.assign(participant=who))
        kept = {name: pd.concat(own) for name, own in parts.items()}
        kept |= _stimulus_tables(dataset, trials)
        kept["participants"] = pd.DataFrame({"participant": people})
        info = info_of_copy(dataset, made.statement()[::2], k=k)
        info = info.model_copy(update={"simulated": True})
        copy = Dataset.from_tables(info, kept, files, dataset.folder)
        save_dataset(sharing.under_aliases(copy, aliases), out)
    return [
        *made.statement(),
        "Of a dataset, only codes, the stimuli and gaze during them pass: no ratings, answers or "
        "order of trials, and no excluded participant. The copy is marked as simulated.",
    ]


def _stimulus_tables(dataset: Dataset, trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """What these trials show. A picture that one person saw, such as their own, stays behind."""
    whole = {name: dataset.tables[name] for name in sharing.STIMULUS_TABLES}
    placed = whole["placements"]["stimulus"].isin(trials["stimulus"])
    shown = {
        "stimulus": trials["stimulus"],
        "aoi_set": trials["aoi_set"],
        "image": whole["placements"].loc[placed, "image"],
    }
    for name, table in whole.items():
        rows = [table[c].isna() | table[c].isin(known) for c, known in shown.items() if c in table]
        whole[name] = table[np.all(rows, axis=0)]
    return whole


def _viewings(
    dataset: Dataset, original: Dataset, screens: dict[str, Screens], screen: Screen
) -> tuple[pd.DataFrame, list[Track]]:
    """What each recording showed, by its name, and everybody's gaze during the stimulus.

    Gaze comes from the `original`, since the shared `dataset` no longer has its corrections.
    """
    trials = dataset.trials.dropna(subset="stimulus").sort_values("trial")
    again = trials.groupby(["participant", *_SHOWN], dropna=False).cumcount().rename("again")
    numbers = trials.groupby([*(trials[name] for name in _SHOWN), again], dropna=False).ngroup()
    trials = trials.assign(name=numbers.astype(str))
    names = trials.set_index(["participant", "task", "trial"])["name"].to_dict()
    main = Layout(original.tables).main_showings[["recorded_phase", "onset_ms"]]
    main = main.set_axis(["phase", "onset_ms"], axis=1).set_axis(original.trials.index)
    tracks, main = [], main.join(original.trials[TRIAL_KEY])
    for who, own in screens.items():
        samples = cast(pd.DataFrame, original.samples(who)).merge(main)
        t_s = (samples["time_ms"] - samples["onset_ms"]).to_numpy(float) / 1000
        # At the common resolution a pixel stays that pixel. At another, an angle stays that angle.
        read_on = {
            key: screen if own[key].centre_px == screen.centre_px else own[key] for key in own
        }
        tracks += [
            Track(who, names[who, *trial.key], t_s[trial.rows], trial.gaze_deg)
            for trial in trials_in(samples, read_on)
            if (who, *trial.key) in names
        ]
    return trials.drop_duplicates("name").set_index("name")[_SHOWN], tracks


def _samples(
    recordings: dict[str, GroupRecording], trials: pd.DataFrame, screen: Screen
) -> pd.DataFrame:
    parts = []
    for name, shared in recordings.items():
        x_px, y_px = np.array(to_px(screen, shared.streams["gaze"]), np.float32)
        key = {"participant": "", **trials.loc[name, ["task", "trial"]], "phase": "stimulus"}
        times = dict.fromkeys(("time_ms", "tracker_ms"), 1000 * shared.t_s)
        parts.append(pd.DataFrame(key | times | {"left_x_px": x_px, "left_y_px": y_px}))
    return pd.concat(parts, ignore_index=True)
