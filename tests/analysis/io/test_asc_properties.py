"""Generated recordings come back as they were written; mutated ones never end in a traceback."""

import contextlib
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from analysis import read_recording
from analysis.dataset.spans import find_trials
from analysis.dataset.tidy import tidy_recording
from analysis.events.settings import EventSettings
from analysis.io.asc import chunks
from stimuli_tools.common.errors import GazelabWarning, InputError

pytestmark = pytest.mark.slow

SEEDS = [
    path.read_bytes() for path in sorted((Path(__file__).parent / "recordings").glob("*.asc*"))
]
tenths = st.integers(-99_999, 999_999).map(lambda number: number / 10)
eye_values = st.none() | st.tuples(tenths, tenths, st.integers(1, 20_000))
texts = st.text(st.characters(exclude_categories=["C", "Z"]), min_size=1, max_size=12)


def padded(*values):
    return "".join("\t   ." if value is None else f"\t{value:7.1f}" for value in values)


@st.composite
def recordings(draw):
    """Return the text of a file, and the samples, fixations and messages that it holds."""
    lines, samples, fixations, messages = ["** DATE:"], [], [], []
    time_ms = draw(st.integers(0, 4_000_000_000))
    for segment in range(1, draw(st.integers(1, 3)) + 1):
        eyes = draw(st.sampled_from([["left"], ["right"], ["left", "right"]]))
        rate_hz = draw(st.sampled_from([250, 500, 1000, 2000]))
        has_input, flags = draw(st.booleans()), draw(st.sampled_from(["", "\t.", "\t..."]))
        words, start_ms = "\t".join(eyes).upper(), time_ms
        lines.append(f"START\t{time_ms} \t{words}\tSAMPLES\tEVENTS")
        lines.append(f"SAMPLES\tGAZE\t{words}\tRATE\t{rate_hz:7.2f}" + "\tINPUT" * has_input)
        for gaze in draw(st.lists(st.tuples(*[eye_values] * len(eyes)), min_size=1, max_size=8)):
            fields = [value for one in gaze for value in one or (None, None, 0)]
            lines.append(f"{int(time_ms)}{padded(*fields, *[127] * has_input)}{flags}")
            seen = {eye: one for eye, one in zip(eyes, gaze, strict=True) if one}
            samples.append((time_ms, segment, seen))
            for text in draw(st.lists(texts, max_size=1)):
                lines.append(f"MSG\t{int(time_ms)} {text}")
                messages.append([int(time_ms), text])
            time_ms += 1000 / rate_hz
        x, y, end_ms = draw(tenths), draw(tenths), int(samples[-1][0])
        lines.append(f"EFIX {words[0]}   {start_ms}\t{end_ms}\t0{padded(x, y)}\t    900")
        fixations.append([eyes[0], segment, start_ms, end_ms, x, y])
        lines += [f"END\t{end_ms + 1} \tSAMPLES\tEVENTS"] * draw(st.booleans())
        time_ms = end_ms + draw(st.integers(1, 10**6))
    ending = draw(st.sampled_from(["\n", "\r\n"]))
    return (ending.join(lines) + ending).encode(), samples, fixations, messages


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("generated") / "generated.asc"


def assert_samples(table, samples):
    assert table[["time_ms", "segment"]].to_numpy().tolist() == [list(row[:2]) for row in samples]
    for eye in ("left", "right"):
        expected = np.reshape([seen.get(eye, [np.nan] * 3) for _, _, seen in samples], (-1, 3))
        assert_array_equal(
            table.reindex(columns=[f"{eye}_x", f"{eye}_y", f"{eye}_pupil"]), expected
        )


@given(recordings(), st.sampled_from([64, 300, chunks.CHUNK_BYTES]))
def test_round_trip_in_chunks_of_any_size(path, generated, chunk_bytes):
    content, samples, fixations, messages = generated
    path.write_bytes(content)
    with mock.patch.object(chunks, "CHUNK_BYTES", chunk_bytes):
        recording = read_recording(path)
    assert_samples(recording.samples, samples)
    columns = ["eye", "segment", "start_ms", "end_ms", "x", "y"]
    assert recording.events[columns].to_numpy().tolist() == fixations
    assert recording.messages.to_numpy().tolist() == messages


@given(recordings(), st.data())
def test_a_file_cut_anywhere_gives_only_true_values(path, generated, data):
    content, samples, fixations, messages = generated
    kept = content[: data.draw(st.integers(10, len(content)))]
    path.write_bytes(kept)
    with warnings.catch_warnings(action="ignore", category=GazelabWarning):
        recording = read_recording(path)
    n_whole = sum(line[:1].isdigit() for line in kept.split(b"\n")[:-1])
    assert len(recording.samples) - n_whole in (0, 1)
    assert_samples(recording.samples, samples[: len(recording.samples)])
    assert recording.events["y"].tolist() == [row[-1] for row in fixations[: len(recording.events)]]
    assert recording.messages.to_numpy().tolist() == messages[: len(recording.messages)]


WORDS = [
    b"\n",
    b"\t",
    b".",
    b"-",
    b"0",
    b"9" * 25,
    b"1e+999",
    b"nan",
    b"inf",
    b"RIGHT",
    b"END\t0\n",
]
edits = st.tuples(
    st.integers(0, 10**6),
    st.integers(0, 60),
    st.binary(max_size=3)
    | st.sampled_from(WORDS)
    | st.sampled_from([b"\n" + line + b"\n" for seed in SEEDS for line in seed.splitlines()]),
)


@settings(max_examples=120)
@given(st.sampled_from(SEEDS), st.lists(edits, min_size=1, max_size=3), st.booleans())
def test_a_mutated_file_is_read_or_refused(path, content, changes, whole_lines):
    for place, n_removed, inserted in changes:
        pieces = content.splitlines(keepends=True) if whole_lines else [bytes([b]) for b in content]
        place %= len(pieces) + 1
        pieces[place : place + (n_removed % 3 if whole_lines else n_removed)] = [inserted]
        content = b"".join(pieces)
    path.write_bytes(content)
    with (
        warnings.catch_warnings(action="ignore", category=GazelabWarning),
        contextlib.suppress(InputError),
    ):
        recording = read_recording(path)
        assert (recording.samples.groupby("segment")["time_ms"].diff().dropna() > 0).all()
        spans = {("task", n): span for n, span in enumerate(find_trials(recording), start=1)}
        tidy_recording(recording, spans, "p", None, EventSettings())
