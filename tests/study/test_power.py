import pandas as pd
import pytest

from tests.small_study import edit

pytestmark = pytest.mark.slow


def test_power_grows_with_size_and_effect_and_is_near_alpha_without_one(study, gazelab):
    edit(study.root / "study.toml", "trials = 2", "trials = 20")
    # The test generalises over attributes, so it needs the paper's twenty and not the small two.
    edit(study.root / "study.toml", "\nblocks = ", "\n# ")
    sizes, effects = ("--participants", 6, "--participants", 24), ("--effect", 0, "--effect", 0.5)

    outcome = gazelab("power", study.root, *sizes, *effects, "--cohorts", 25, "--jobs", 1)

    assert outcome.status == 0, outcome.err
    table = pd.read_csv(study.power / "power.csv").query("predictor == 'rating'")
    power = table.set_index(["effect", "participants"])["power"]
    assert power[0].max() <= 0.2
    assert power[0.5, 6] < power[0.5, 24]
    assert power[0.5, 24] > 0.6
    assert "imulated" in (study.power / "report.html").read_text(encoding="utf-8")
