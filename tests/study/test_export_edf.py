"""Export on real EDFs, since a real session leaves nothing else.

A simulated session's messages are written into each EDF's own bytes, over its recordings. Export
then finds the file in the session's folder, and reads it with SR Research's library.
"""

import re
import shutil
import struct

import numpy as np
import pytest

from analysis import load_dataset
from analysis.io import edf as edf_reader
from analysis.io.reader import read_recording
from protocols.storage.records import RecordingOpened
from study.exporting import export_study
from study.folder import Study, lock_participant
from study.running.decoding import decode_in_background
from study.running.simulation import simulate_cohort
from study.sessions.inventory import find_session
from tests.small_study import SCREEN, edit

# A message record: its type, a checksum, a time in ms, and a text with its length.
MESSAGE = re.compile(rb"\x18.\x21(.{4})\x5e(..)", re.DOTALL)
OF_THE_HOST = (b"RECCFG", b"ELCL", b"THRESHOLDS", b"!MODE", b"!CAL", b"VALIDATE", b"DRIFTCORRECT")
TRIALS_A_FILE = 4


def overlaid(edf, ours):
    """The EDF with `ours` in place of its experiment's messages. The Host's own stay."""
    pieces, done, ours = [], 0, sorted(ours, key=lambda message: message[0])
    records = list(MESSAGE.finditer(edf))
    for match in records:
        time_ms, length = struct.unpack(">IH", match[1] + match[2])
        end = match.end() + length + 1
        pieces.append(edf[done : match.start()])
        while ours and (ours[0][0] < time_ms or match is records[-1]):
            pieces.append(record(match[0][:3], *ours.pop(0)))
        text = edf[match.end() : end]
        if text.startswith(b"GAZE_COORDS"):
            corner = f"{SCREEN.width_px - 1:.2f} {SCREEN.height_px - 1:.2f}"
            pieces.append(record(match[0][:3], time_ms, f"GAZE_COORDS 0.00 0.00 {corner}"))
        elif text.startswith(OF_THE_HOST):
            pieces.append(edf[match.start() : end])
        done = end
    return b"".join([*pieces, edf[done:]])


def record(head, time_ms, text):
    return head + struct.pack(">IcH", time_ms, b"\x5e", len(text) + 1) + text.encode() + b"\0\0"


def moved_onto(simulated, real):
    """Stretch each simulated trial over a recording, or over its share of one."""
    long = [(s.start_ms, s.end_ms) for s in real.segments if s.end_ms - s.start_ms > 2000]
    shares = -(-TRIALS_A_FILE // len(long))
    edges = [np.linspace(start, end, shares + 1) for start, end in long]
    slots = [(row[n] + 100, row[n + 1] - 100) for row in edges for n in range(shares)]
    # The real files have no recording to spare for our validation.
    left_out = simulated.messages["text"].str.match("RECCFG|GAZE_COORDS|!MODE|GAZELAB_VALIDATION")
    messages = simulated.messages[~left_out]
    numbers = messages["text"].str.startswith("TRIALID").cumsum()
    moved = [(int(slots[0][0]) - 1, text) for text in messages["text"][numbers == 0]]
    for slot, (_, trial) in zip(slots, messages[numbers > 0].groupby(numbers), strict=False):
        times_ms = np.interp(trial["time_ms"], trial["time_ms"].iloc[[0, -1]], slot)
        moved += zip(times_ms.astype(int).tolist(), trial["text"], strict=True)
    return moved


@pytest.fixture(scope="module")
def simulated(_small_study, tmp_path_factory):
    study = Study(shutil.copytree(_small_study, tmp_path_factory.mktemp("edf") / "study"))
    simulate_cohort(study, 1)
    return study.root


@pytest.fixture
def export_with(simulated, tmp_path, shared_data, gazelab):
    """Export with these EDFs as the two tasks' files. Returns each one's trials and stimuli."""

    def export_with(*names):
        study = Study(shutil.copytree(simulated, tmp_path / "Müller 实验"))
        edit(study.root / "study.toml", 'detector = "adaptive"', 'detector = "tracker"')
        session, phases = find_session(study, "sim001"), {}
        for opened, name in zip(session.all(RecordingOpened), names, strict=True):
            asc, edf = session.folder / f"{opened.name}.asc", shared_data / "eyelink" / name
            ours = moved_onto(read_recording(asc), read_recording(edf))
            asc.with_suffix(".edf").write_bytes(overlaid(edf.read_bytes(), ours))
            asc.unlink()
            marks = [(time_ms, text) for time_ms, text in ours if text.startswith("PHASE")]
            onsets = [n for n, (_, text) in enumerate(marks) if text == "PHASE stimulus"]
            phases[f"{opened.name}.edf"] = [(marks[n][0], marks[n + 1][0]) for n in onsets]
        outcome = gazelab("export", study.root, "--jobs", 1)
        assert outcome.status == 0, outcome.err
        dataset = load_dataset(study.root)
        assert not dataset.info.notes
        return dataset, [
            zip(dataset.trials.query("recording == @file").itertuples(), spans, strict=True)
            for file, spans in phases.items()
        ]

    return export_with


def of_stimulus(table, trial):
    own = (table["task"] == trial.task) & (table["trial"] == trial.trial)
    return table[own & (table["phase"] == "stimulus")]


def test_an_edf_exports_the_gaze_that_edf2asc_finds_in_it(export_with, shared_data):
    lines = (shared_data / "eyelink/left_eye.asc").read_text(encoding="latin-1").splitlines()
    rows = [line.split()[:2] for line in lines if line[:1].isdigit()]
    time_ms, x_px = np.array([(t, "nan" if x == "." else x) for t, x in rows], float).T
    starts_ms = np.array([line.split()[2] for line in lines if line.startswith("EFIX")], float)

    dataset, (one_eye, two_eyes) = export_with("left_eye.edf", "both_eyes.edf")

    samples = dataset.samples("sim001")
    for trial, (start_ms, end_ms) in one_eye:
        expected_px = x_px[(time_ms >= start_ms) & (time_ms < end_ms)]
        assert trial.tracker_onset_ms == start_ms
        assert of_stimulus(samples, trial)["left_x_px"].to_numpy() == pytest.approx(
            expected_px, abs=0.06, nan_ok=True
        )
        assert trial.data_loss == pytest.approx(np.isnan(expected_px).mean(), abs=1e-3)
        found_ms = of_stimulus(dataset.fixations, trial)["start_ms"] + start_ms
        assert set(starts_ms[(starts_ms > start_ms) & (starts_ms < end_ms - 100)]) <= set(found_ms)
    for trial, _ in two_eyes:
        assert of_stimulus(samples, trial)[["left_x_px", "right_x_px"]].notna().mean().min() > 0.5


@pytest.mark.parametrize(
    "rates_hz", [{"remote.edf": 1000, "with_areas.edf": 500}, {"with_pauses.edf": 1000}]
)
def test_every_trial_has_its_samples_whatever_the_mount_eye_and_rate(export_with, rates_hz):
    names = (list(rates_hz) * 2)[:2]

    dataset, files = export_with(*names)

    samples = dataset.samples("sim001")
    for name, trials in zip(names, files, strict=True):
        for trial, (start_ms, end_ms) in trials:
            due = (end_ms - start_ms) * rates_hz[name] / 1000
            assert len(of_stimulus(samples, trial)) == pytest.approx(due, abs=1)
            assert (trial.rate_hz, trial.tracker_onset_ms) == (rates_hz[name], start_ms)
    assert dataset.trials["data_loss"].mean() < 0.2


def test_each_edf_is_decoded_once(export_with, gazelab, monkeypatch):
    decoded, decode = [], edf_reader._run_library

    def counting(path, *others):
        decoded.extend([path] * ("sessions" in path.parts))
        return decode(path, *others)

    monkeypatch.setattr(edf_reader, "_run_library", counting)
    study = export_with("remote.edf", "with_areas.edf")[0].folder.parent
    for command, *options in [
        ("note", "sim001", "Wore glasses."),
        ("exclude", "sim001", "--task", "search", "--trial", 2, "--reason", "Sneezed."),
        ("status",),
        ("export", "--jobs", 1),
        ("analyze", "--only", "participants", "--jobs", 1),
    ]:
        assert gazelab(command, study, *options).status == 0
    assert len(decoded) == len(set(decoded)) == 2


def test_edfs_are_decoded_between_sessions_and_never_beside_one(export_with):
    study = Study(export_with("remote.edf", "with_areas.edf")[0].folder.parent)
    fixations = (study.data / "fixations.csv").read_bytes()
    shutil.rmtree(study.cache.root)

    with lock_participant(study, "next"):
        assert decode_in_background(study) is None
    stopped = decode_in_background(study)
    with lock_participant(study, "next"):
        assert stopped.wait() == 0
    assert not study.cache.root.exists()

    assert decode_in_background(study).wait() == 0
    assert export_study(study).made_anew == 0
    assert (study.data / "fixations.csv").read_bytes() == fixations
