"""No setting takes a number that would exhaust the machine, or that is in the wrong unit."""

import pytest
from pydantic import BaseModel

from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import validate
from stimuli_tools.geometry import GAZE3P_SCREEN
from study.rig import Rig
from study.settings import StudySettings
from tests.small_study import edit


def numbers(settings):
    """Every group of settings, with the name of each number in it."""
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        for each in value if isinstance(value, tuple) else [value]:
            if isinstance(each, BaseModel):
                yield from numbers(each)
        optional_number = value is None and any(
            t in str(field.annotation) for t in ("int", "float")
        )
        if type(value) in (int, float) or optional_number:
            yield settings, name


@pytest.mark.parametrize("huge", [10**40, -(10**40)])
def test_every_number_is_bounded(huge):
    walked = [*numbers(StudySettings()), *numbers(Rig(screen=GAZE3P_SCREEN))]
    for group, name in walked:
        with pytest.raises(InputError, match=name):
            validate(type(group), dict(group) | {name: huge}, "study.toml")

    assert {"viewing_s", "cap", "distance_mm", "minimum"} <= {name for _, name in walked}


@pytest.mark.parametrize("typed", ["1e9", "5000"])
def test_a_time_in_the_wrong_unit_is_named(study, gazelab, typed):
    edit(study.root / "study.toml", "viewing_s = 1.0", f"viewing_s = {typed}")

    outcome = gazelab("simulate", study.root, "--participants", 1, "--jobs", 1)

    assert outcome.status == 2
    assert all(word in outcome.err for word in ("study.toml", "viewing_s", "counts in seconds"))


def test_a_huge_threshold_still_turns_its_rule_off():
    never = {
        "quality": {"max_error_deg": 999, "drift_limit_deg": 999},
        "analysis": {
            "exclusion": {"max_error_deg": 999},
            "events": {"max_blink_ms": 1e9},
            "features": {"pupil_max_gap_ms": 1e9},
        },
    }

    assert validate(StudySettings, never, "study.toml").quality.max_error_deg == 999
