"""Antisaccades of a made-up recording, and the scores of maps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import analysis
from analysis.dataset.tables import DatasetInfo
from stimuli_tools.common.errors import GazelabWarning, InputError
from tests.analysis.features.tiny import tiny

pytestmark = pytest.mark.slow

# The right side; where gaze first went; and when, after the target that appears at 600 ms.
TRIALS = [
    ("Left", -1, 180),
    ("right", 1, 260),
    ("left", 1, 150),
    ("RIGHT", -1, 300),
    ("left", -1, 40),
]


@pytest.fixture(scope="module")
def antisaccades(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("anti"), np.random.default_rng(0)
    lines = ["MSG\t1 DISPLAY_COORDS 0 0 1023 767"]
    for number, (side, way, latency_ms) in enumerate(TRIALS, start=1):
        start = 5000 * number
        # A saccade before the target, the first after it, and one that crosses to the other side.
        knots = np.array([200, 230, 600 + latency_ms, 640 + latency_ms, 1150, 1200])
        places = [412, 512, 512, 512 + 300 * way, 512 + 300 * way, 512 - 300 * way]
        time_ms = np.arange(0, 1500, 2)
        x_px = np.interp(time_ms, knots, places) + rng.normal(0, 0.3, len(time_ms))
        samples = [
            f"{start + ms}\t{x:.1f}\t{384 + rng.normal(0, 0.3):.1f}\t1000.0\t..."
            for ms, x in zip(time_ms, x_px, strict=True)
        ]
        lines += [
            f"MSG\t{start - 5} TRIALID {number}",
            f"START\t{start} \tRIGHT\tSAMPLES\tEVENTS",
            "SAMPLES\tGAZE\tRIGHT\tRATE\t 500.00\tTRACKING\tCR\tFILTER\t2",
            *samples[:300],
            f"MSG\t{start + 600} TARGET",
            *samples[300:],
            f"END\t{start + 1500} \tSAMPLES\tEVENTS\tRES\t35.0\t35.0",
            f"MSG\t{start + 1510} !V TRIAL_VAR correct_side {side}",
            f"MSG\t{start + 1511} !V TRIAL_VAR code {way}",
            f"MSG\t{start + 1512} !V TRIAL_VAR eccentricity {12 * way}",
            f"MSG\t{start + 1513} !V TRIAL_VAR pixel {512 + 300 * way}",
            f"MSG\t{start + 1514} !V TRIAL_VAR angle {180 if side.lower()[0] == 'l' else 0}",
            f"MSG\t{start + 1520} TRIAL_RESULT 0",
        ]
    (folder / "p1.asc").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return analysis.import_files([folder / "p1.asc"], folder / "data")


@pytest.mark.parametrize(
    "zero",
    [
        {"around": "TARGET"},
        {"window_ms": (600, 1400)},
        {"around": "TARGET", "window_ms": (-500, 800)},
    ],
)
def test_antisaccades_are_scored_from_the_column_of_sides(antisaccades, zero):
    table = analysis.trial_table(antisaccades, **zero)
    assert list(table["saccade_latency_ms"]) == pytest.approx([t[2] for t in TRIALS], abs=6)
    assert table["saccade_correct"].tolist() == [True, True, False, False, pd.NA]


def test_sides_may_be_given_in_degrees(antisaccades):
    settings = analysis.AnalysisSettings(features={"saccade_goal_column": "angle"})
    table = analysis.trial_table(antisaccades, settings=settings, around="TARGET")
    assert table["saccade_correct"].tolist() == [True, True, False, False, pd.NA]


@pytest.mark.parametrize(
    ("column", "message"),
    [*((c, "no direction") for c in ("code", "eccentricity", "pixel")), ("side", "no column")],
)
def test_a_column_that_gives_no_side_is_refused(antisaccades, column, message):
    settings = analysis.AnalysisSettings(features={"saccade_goal_column": column})
    with pytest.raises(InputError, match=message):
        analysis.trial_table(antisaccades, settings=settings)


@pytest.mark.parametrize("sides", [("links", "rechts"), (1, 2), (-150, 150)])
def test_sides_that_are_not_understood_are_named_and_not_scored(antisaccades, sides):
    trials = antisaccades.trials.assign(correct_side=[sides[n % 2] for n in range(len(TRIALS))])
    with pytest.warns(GazelabWarning, match=f"'{sides[0]}' in 'correct_side' is no direction"):
        table = analysis.trial_table(replace(antisaccades, trials=trials), around="TARGET")
    assert table["saccade_correct"].isna().all()


@pytest.fixture(scope="module")
def viewing():
    """Three people each fixate two images of 40 x 30 px five times."""
    rng = np.random.default_rng(0)
    trials = pd.DataFrame(
        {"participant": [*"aabbcc"], "trial": [1, 2] * 3, "stimulus": [*"ij"] * 3}
    )
    fixations = trials.loc[trials.index.repeat(5), ["participant", "trial"]].assign(
        x_px=rng.integers(0, 40, 30), y_px=rng.integers(0, 30, 30), duration_ms=200
    )
    return tiny(DatasetInfo(resolution_px=(40, 30)), trials=trials, fixations=fixations)


def test_a_map_in_colour_is_refused_and_a_grey_one_in_rgb_is_read(viewing, tmp_path):
    grey = np.random.default_rng(1).integers(0, 255, (30, 40), np.uint8)
    maps = dict.fromkeys("ij", tmp_path / "map.png")
    Image.fromarray(np.dstack([grey, grey, 255 - grey])).save(maps["i"])
    with pytest.raises(InputError, match="in colour"):
        analysis.map_scores(viewing, maps)
    Image.fromarray(np.dstack([grey] * 3)).save(maps["i"])
    expected = analysis.map_scores(viewing, dict.fromkeys("ij", grey))["nss"]
    assert list(analysis.map_scores(viewing, maps)["nss"]) == pytest.approx(
        list(expected), abs=1e-4
    )


def test_a_models_maps_are_scored_as_by_scikit_learn(viewing, tmp_path):
    maps = dict(
        zip("ij", np.random.default_rng(1).integers(0, 9, (2, 30, 40), np.uint8), strict=True)
    )
    Image.fromarray(maps["i"]).save(tmp_path / "i.png")
    np.save(tmp_path / "j.npy", maps["j"].repeat(2, axis=0))
    fixations = viewing.fixations.astype({"x_px": int, "y_px": int})
    values = maps["i"][fixations["y_px"], fixations["x_px"]]
    own = values[(fixations["trial"] == 1) & (fixations["participant"] == "a")]
    expected = [(own.mean() - maps["i"].mean()) / maps["i"].std()]
    for others in (maps["i"].ravel(), values[fixations["trial"] == 2]):
        expected.append(roc_auc_score([1] * 5 + [0] * len(others), np.r_[own, others]))
    by_name, by_folder = (analysis.map_scores(viewing, each) for each in (maps, tmp_path))
    assert list(by_name.loc[0, ["nss", "auc", "sauc"]]) == pytest.approx(expected)
    assert list(by_folder["nss"]) == pytest.approx(list(by_name["nss"]))
    with pytest.raises(InputError, match="no map of 'j'"):
        analysis.map_scores(viewing, {"i": maps["i"]})


def test_a_viewer_is_never_scored_against_their_own_gaze(viewing):
    with pytest.raises(InputError, match="sigma_px"):
        analysis.map_scores(viewing)
    assert abs(analysis.map_scores(viewing, sigma_px=1)["auc"].mean() - 0.5) < 0.1
    alone = viewing.select("participant == 'a'")
    assert analysis.map_scores(alone, sigma_px=1)["nss"].isna().all()
