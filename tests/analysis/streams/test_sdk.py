import numpy as np
import pytest

from analysis.streams import USES, Privatizer, privatize
from stimuli_tools.common.errors import InputError
from tests.analysis.streams.people import gaze_of, made_up_streams, poses_of, untrained_mask


def recording(frames=300):
    rng = np.random.default_rng(0)
    return np.arange(frames) / 90, gaze_of(frames, 0, rng), poses_of(frames, 0, rng)


@pytest.mark.parametrize("use", USES)
def test_frames_and_arrays_agree(use, tmp_path):
    t_s, gaze, poses = recording()
    mask = untrained_mask(tmp_path / "mask.npz")
    live, whole = (Privatizer(use, 70, mask=mask, seed=3) for _ in range(2))
    frames = [live(t, eyes, *pose) for t, eyes, pose in zip(t_s, gaze, poses, strict=True)]
    expected = whole(t_s, gaze, *np.moveaxis(poses, 1, 0))
    for part, values in enumerate(expected):
        np.testing.assert_allclose([frame[part] for frame in frames], values, atol=1e-12)
    assert "mask+" in live.describe()


@pytest.mark.parametrize("use", USES)
def test_a_higher_level_moves_gaze_and_head_further(use):
    t_s, gaze, poses = recording()
    frames = [Privatizer(use, level)(t_s, gaze, poses[:, 0]) for level in (0, 50, 100)]
    assert (np.diff([np.abs(frame.gaze - gaze).mean() for frame in frames]) > 0).all()
    assert (np.diff([np.abs(frame.head - poses[:, 0]).mean() for frame in frames]) > 0).all()


@pytest.mark.parametrize("use", USES)
def test_the_top_level_keeps_to_the_casual_limits_however_wild_the_motion(use):
    t_s, gaze, poses = recording()
    gaze, head = 4 * gaze, poses[:, 0] * [30, 1, 30, 1, 1, 1, 1]
    frame = Privatizer(use, 100)(t_s, gaze, head)
    assert np.linalg.norm(frame.gaze - gaze, axis=1).max() <= 2
    assert np.linalg.norm((frame.head - head)[:, :3], axis=1).max() <= 0.21


def test_only_what_was_given_comes_back_and_the_input_is_untouched():
    gaze = np.array([3.2, -1.4])
    frame = Privatizer()(0.0, gaze=gaze)
    assert frame.gaze.tolist() == [3, -1]
    assert frame[1:] == (None, None, None)
    assert gaze.tolist() == [3.2, -1.4]


def test_noise_is_fresh_unless_seeded():
    def noisy(**seed):
        return Privatizer(gaze="gaussian:sigma_deg=1", **seed)(0, gaze=(0, 0)).gaze.tolist()

    assert noisy() != noisy()
    assert noisy(seed=0) == noisy(seed=0)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Privatizer("causal"), "Did you mean 'casual'"),
        (lambda: Privatizer(level=101), "0 to 100"),
        (lambda: Privatizer(audit="nowhere"), "no such file"),
        (lambda: Privatizer()([1, 0], gaze=np.zeros((2, 2))), "never decrease"),
        (lambda: Privatizer()(0, head=(0, 1.6, 0)), r"needs \(7,\)"),
        (lambda: privatize(made_up_streams(1), body="none"), "gaze stream, which has no mechanism"),
    ],
)
def test_misuse_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_a_table_is_privatised_by_recording_whatever_the_order_of_its_rows():
    table = made_up_streams(2, seconds=2).assign(pupil=1.0)
    how = {"gaze": "smoothing:window_s=0.5+gaussian:sigma_deg=0.01", "seed": 1}
    private = privatize(table, **how)
    assert privatize(table.sample(frac=1, random_state=0), **how).sort_index().equals(private)
    assert "pupil" not in private
    firsts = table["t_ms"] == 0
    np.testing.assert_allclose(
        private["gaze_x_deg"][firsts], table["gaze_x_deg"][firsts], atol=0.05
    )
