"""Public recordings, against counts made with awk and against edf2asc's own output."""

import numpy as np
import pandas as pd
import pytest

from analysis import read_recording
from analysis.dataset.spans import find_trials
from analysis.io import edf
from stimuli_tools.common import errors
from stimuli_tools.common.errors import InputError, MissingExtraError


@pytest.fixture(scope="module")
def folder(shared_data):
    return shared_data / "eyelink"


def test_every_asc_matches_its_counts(folder):
    files = pd.read_csv(folder / "expected.csv").dropna(subset="samples")
    assert len(files) == 19
    for expected in files.itertuples():
        recording = read_recording(folder / expected.file)
        samples, kinds = recording.samples, recording.events["kind"].tolist()
        x = samples.filter(regex="^(left|right)_x$").iloc[:, :1].to_numpy()
        found = {
            "samples": len(samples),
            "efix": kinds.count("fixation"),
            "esacc": kinds.count("saccade"),
            "eblink": kinds.count("blink"),
            "msg": len(recording.messages),
            "first_x_missing": np.isnan(x).sum(),
            "first_x_sum": round(np.nansum(x), 1),
        }
        assert found == {name: getattr(expected, name) for name in found}, expected.file
        assert (samples.groupby("segment")["time_ms"].diff().dropna() > 0).all(), expected.file
        if expected.start_blocks:
            described = [("".join(eye[0] for eye in s.eyes), s.rate_hz) for s in recording.segments]
            assert described == [(expected.eyes.lower(), expected.rate)] * int(
                expected.start_blocks
            )
        is_result = recording.messages["text"].str.match("!CAL (CALIB|VALID)|VALIDATE|DRIFTCORRECT")
        assert len(recording.calibrations) == is_result.sum(), expected.file


def test_trials_of_other_software(folder):
    spans = find_trials(read_recording(folder / "bino1000.asc"))
    assert [span.trial_id for span in spans] == ["0", "1", "2", "3"]
    assert spans[0].phases == {"stimulus": (7427362, 7428228)}
    assert spans[0].variables["direction"] == "Left"


def test_an_edf_gives_the_tables_of_its_asc(folder):
    from_edf, from_asc = (read_recording(folder / f"left_eye.{kind}") for kind in ("edf", "asc"))
    for table in ("samples", "messages", "calibrations", "inputs"):
        pd.testing.assert_frame_equal(
            getattr(from_edf, table), getattr(from_asc, table), check_exact=True
        )
    rounded = "peak_velocity_deg_s"
    pd.testing.assert_frame_equal(
        from_edf.events.drop(columns=rounded), from_asc.events.drop(columns=rounded)
    )
    np.testing.assert_allclose(from_edf.events[rounded], from_asc.events[rounded], atol=0.5)
    assert from_edf.segments == from_asc.segments
    assert from_edf.equipment == from_asc.equipment


def test_an_edf_keeps_its_pauses_under_any_name(folder, tmp_path):
    path = tmp_path / "Müller 東京.dat"
    path.write_bytes((folder / "with_pauses.edf").read_bytes())
    recording = read_recording(path)
    first, second = (part["time_ms"] for _, part in recording.samples.groupby("segment"))
    assert second.iloc[0] - first.iloc[-1] > 48_000
    # The tracker's own message at each start is on the same clock as the samples.
    starts = recording.messages[recording.messages["text"].str.startswith("!MODE RECORD")]
    np.testing.assert_allclose(starts["time_ms"], [first.iloc[0], second.iloc[0]], atol=2)


def test_a_binocular_edf_has_each_eye_where_its_fixations_say(folder):
    recording = read_recording(folder / "both_eyes.edf")
    samples = recording.samples.set_index("time_ms")
    for fixation in recording.events.query("kind == 'fixation'").head(20).itertuples():
        during = samples.loc[fixation.start_ms : fixation.end_ms, f"{fixation.eye}_x"]
        assert during.mean() == pytest.approx(fixation.x, abs=1)
    assert samples["right_x"].isna().any()
    assert samples["right_x"].max() < 32_000


def zeroed(content, start):
    return content[:start] + bytes(200) + content[start + 200 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:20],
        lambda content: content[: len(content) // 2],
        lambda content: zeroed(content, 927_600),
        lambda content: content[:259_838] + content[264_839:],
        lambda content: zeroed(content, content.rindex(b"RECCFG") - 200),
    ],
    ids=["header", "half", "zeros", "hole", "between segments"],
)
def test_a_damaged_edf_is_refused_quietly(folder, tmp_path, capfd, damage):
    path = tmp_path / "p01.edf"
    path.write_bytes(damage((folder / "with_pauses.edf").read_bytes()))
    with pytest.raises(InputError, match=r"p01.edf: the EDF is damaged or cut off"):
        read_recording(path)
    assert tuple(capfd.readouterr()) == ("", "")


def test_two_edfs_that_were_spliced_are_refused(folder, tmp_path):
    first, second = ((folder / f"with_{name}.edf").read_bytes() for name in ("pauses", "areas"))
    (tmp_path / "p01.edf").write_bytes(first[:28_649] + second[259_178:])
    with pytest.raises(InputError, match="its clock jumps by 8776 s within segment 2"):
        read_recording(tmp_path / "p01.edf", note=[].append)


def test_a_library_that_takes_too_long_is_stopped(folder, monkeypatch):
    monkeypatch.setattr(edf, "_TIMEOUT_S", 0.01)
    monkeypatch.setattr(edf, "_TIMEOUT_S_PER_MB", 0)
    with pytest.raises(InputError, match="did not finish"):
        read_recording(folder / "both_eyes.edf")


def test_the_missing_extra_is_named(folder, monkeypatch):
    monkeypatch.setattr(errors, "is_installed", lambda module: False)
    with pytest.raises(MissingExtraError, match="the 'edf' extra"):
        read_recording(folder / "left_eye.edf")
