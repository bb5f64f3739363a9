import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from statsmodels.stats.power import TTestPower

import analysis
import study as library
from stimuli_tools.common.errors import GazelabWarning
from study.setup.power_inputs import REAL_VARIATION
from tests.own_study import write_study
from tests.small_study import edit

pytestmark = pytest.mark.slow


def test_power_grows_with_size_and_effect_and_is_near_alpha_without_one(study, gazelab):
    edit(study.root / "study.toml", "trials = 2", "trials = 20")
    edit(study.root / "study.toml", "viewing_s = 1", "viewing_s = 3")
    # The test generalises over attributes, so it needs the paper's twenty and not the small two.
    edit(study.root / "study.toml", "\nblocks = ", "\n# ")
    sizes, effects = ("--participants", 6, "--participants", 24), ("--effect", 0, "--effect", 0.5)

    outcome = gazelab("power", study.root, *sizes, *effects, "--cohorts", 10, "--jobs", 1)

    assert outcome.status == 0, outcome.err
    table = pd.read_csv(study.power / "power.csv").query("predictor == 'rating'")
    power = table.set_index(["effect", "participants"])["power"]
    assert power[0].mean() <= 0.2
    assert power[0.5, 6] < power[0.5, 24]
    assert power[0.5, 24] > 0.6
    assert "imulated" in (study.power / "report.html").read_text(encoding="utf-8")


def variation(root):
    return pd.read_csv(root / "power/variation.csv").set_index("between")


def test_the_pupils_power_is_that_of_a_paired_t_test_with_real_variances(tmp_path):
    root = library.init(tmp_path, "pupil")
    edit(root / "study.toml", "size = 0.08", "size = 0.08, varies_by = 1")
    before = set(root.iterdir())

    found = library.power(root, 12, effect=1, cohorts=60).iloc[0]

    tones = pd.read_csv(root / "tones.csv")["tone"].value_counts() * 2
    sd = np.sqrt(found["size"] ** 2 + 10.1**2 * (1 / tones).sum())
    expected = TTestPower().power(found["size"] / sd, 12, alpha=0.05)
    assert found["power"] == pytest.approx(expected, abs=0.15)
    assert 0.4 < expected < 0.8
    assert 5 < found["size"] < 8  # The pupil takes about a second to widen by its 8%.
    assert found["test"].startswith("pupil_change_adjusted_percent ~ tone")
    assert set(root.iterdir()) - before == {root / "power"}


def test_a_pilot_of_another_study_gives_the_variation(tmp_path):
    root = library.init(tmp_path / "study", "reading")
    rng = np.random.default_rng(0)
    who, what, _ = np.indices((30, 30, 3)).reshape(3, -1)
    duration_ms = rng.normal(900, 100, (30, 30))[who, what]
    duration_ms += rng.normal(0, 150, 30)[who] + rng.normal(0, 50, 30)[what]
    fixations = pd.DataFrame({"participant": who, "stimulus": what, "duration_ms": duration_ms})
    fixations.assign(x_px=500, y_px=400).to_csv(tmp_path / "pilot.csv", index=False)
    analysis.import_files(tmp_path / "pilot.csv", tmp_path / "pilot")

    with pytest.warns(GazelabWarning, match="not used for gaze_duration_ms"):
        table = library.power(root, 10, effect=1, cohorts=2, pilot=tmp_path / "pilot")

    words, trials = (rows for _, rows in variation(root).groupby("model"))
    assert trials["sd"].tolist() == pytest.approx([150, 50, 100], rel=0.3)
    assert set(trials["source"]) == {"the pilot"}
    assert words.loc["Residual", "source"] == "Carr's readers"
    # A word gets one or two of the fixations, each of which is 35 ms longer.
    assert table["size"].tolist() == [pytest.approx(50, abs=20), pytest.approx(35)]


def test_each_family_and_a_transform_recover_what_was_planted(tmp_path):
    rows = "word,hard\n" + "".join(f"w{n},{n % 2}\n" for n in range(24))
    step = '{ do = "show", text = "{word} reading slowly", keys = ["f", "j"], correct = "f" }'
    more = """
        [simulation]
        effects = [
          { column = "hard", on = "correct", size = -0.3, varies_by = 0 },
          { column = "hard", on = "response_rt_ms", size = 400, varies_by = 0 },
        ]
        [analysis.statistics]
        models = [
          "correct ~ hard + (1 | participant)",
          "log(response_rt_ms) ~ hard + (1 | participant)",
          { formula = "response_rt_ms ~ hard + (1 | participant)", family = "gamma" },
          { formula = "fixation_count ~ hard + (1 | participant)", family = "poisson" },
          "pupil_mean ~ trial + (1 | participant)",
        ]"""
    write_study(tmp_path, step, rows, more=more)

    with pytest.warns(GazelabWarning, match="pupil_mean .* is left out"):
        table = library.power(tmp_path, 10, effect=1, cohorts=2)

    # From 88% right to 58%, and from about 1,080 ms to 1,480.
    logistic, logarithm, gamma, poisson = table["estimate"]
    assert logistic == pytest.approx(logit(0.58) - logit(0.88), abs=0.5)
    assert [logarithm, gamma] == pytest.approx([np.log(1480 / 1080)] * 2, abs=0.12)
    # A fixation begins about every 290 ms, and one is there from the start.
    assert poisson == pytest.approx(np.log((1 + 1480 / 290) / (1 + 1080 / 290)), abs=0.12)
    assert "give --pilot" in table.attrs["summary"][-1]


def test_the_real_variation_is_that_of_the_public_data(shared_data, tmp_path):
    def imported(name, **options):
        return analysis.import_files(
            shared_data / name, tmp_path / name.replace("/", "-"), **options
        )

    boxes = shared_data / "published/reading/words.csv"
    with warnings.catch_warnings(action="ignore", category=GazelabWarning):
        readers = imported("published/reading/fixations.csv", areas=boxes, resolution="1920x1080")
        photos = imported("osie/fixations.csv")
        world = imported("dataviewer/visual_world_samples.txt.gz", start_message="TargetOnset")
        pupil = imported("dataviewer/pupil_samples.txt.gz", start_message="PLAY_target")
    words = analysis.area_table(readers).query("age_group == 'adult'")
    tables = {
        "OSIE": (analysis.trial_table(photos), "(1 | stimulus)"),
        "Carr": (words, "(1 | stimulus:aoi)"),
        "VWPre": (analysis.area_table(world).query("aoi == 'Target_IA'"), "talker + (1 | itemid)"),
        "PupilPre": (analysis.trial_table(pupil), "talker + (1 | item)"),
    }

    for measure, real in REAL_VARIATION.items():
        table, terms = tables[real.source.partition("'")[0]]
        formula = f"{measure} ~ (1 | participant) + {terms}"
        sds = analysis.stats.mixed_model(table, formula, simplify=False).variances["sd"]
        stated = [sd for sd in (real.people, real.items, real.trials) if sd]
        assert stated == pytest.approx(sds.tolist(), rel=0.02)
        assert real.mean in (None, pytest.approx(table[measure].mean(), rel=0.01))
