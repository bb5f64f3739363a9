import numpy as np
import pandas as pd
import pytest

from analysis import Recording
from analysis.dataset.spans import find_trials
from stimuli_tools.common import messages
from stimuli_tools.common.errors import GazelabWarning, InputError


def recording_of(segments, *logged):
    """A recording at 100 Hz with these segments (start, end) and messages (time, text)."""
    parts = [
        pd.DataFrame({"time_ms": np.arange(*times, 10.0), "segment": number, "left_x": 0.0})
        for number, times in enumerate(segments, start=1)
    ]
    texts = pd.DataFrame(logged, columns=["time_ms", "text"])
    return Recording(pd.concat(parts, ignore_index=True), messages=texts)


def stimuli(spans):
    return [span.phases["stimulus"] for span in spans]


TWO = [(1000, 2000), (3000, 4000)]


def test_a_trial_is_its_recorded_part_with_the_variables_that_follow():
    spans = find_trials(
        recording_of(
            TWO,
            (900, "TRIALID first one"),
            (2010, "!V TRIAL_VAR image a b.png"),
            (2020, "TRIAL_RESULT 0"),
            (2030, "!V TRIAL_VAR late 1"),
            (2900, "TRIALID 2"),
        )
    )
    assert stimuli(spans) == TWO
    assert [(s.trial_id, s.finished, s.variables) for s in spans] == [
        ("first one", True, {"image": "a b.png", "late": "1"}),
        ("2", False, {}),
    ]


def test_trials_within_one_segment():
    logged = [(1100, "TRIALID 1"), (1400, "TRIAL_RESULT 0"), (1500, "TRIALID 2")]
    assert stimuli(find_trials(recording_of(TWO[:1], *logged))) == [(1100, 1400), (1500, 2000)]


def test_a_trial_id_just_after_the_start_does_not_lengthen_the_trial_before():
    spans = find_trials(recording_of(TWO, (1100, "TRIALID 1"), (3100, "TRIALID 2")))
    assert stimuli(spans) == [(1100, 2000), (3100, 4000)]
    assert all(span.finished for span in spans)


@pytest.mark.parametrize("times_ms", [(2100, 4100), (900, 2900), (1500, 3500)])
def test_without_trial_ids_each_segment_is_a_trial_with_its_own_variables(times_ms):
    logged = [(t, f"!V TRIAL_VAR word {word}") for t, word in zip(times_ms, "ab", strict=True)]
    spans = find_trials(recording_of(TWO, *logged))
    assert stimuli(spans) == TWO
    assert [span.variables["word"] for span in spans] == ["a", "b"]


def test_synctime_is_the_onset_and_a_leading_number_is_lateness():
    (span,) = find_trials(recording_of(TWO[:1], (1200, "14 SYNCTIME"), (1300, "SYNCTIME")))
    assert span.phases == {"fixation": (1000, 1186), "stimulus": (1186, 2000)}
    assert span.onset_ms == 1186


def test_a_finished_trial_without_data_is_reported():
    logged = [(100, "TRIALID lost"), (200, "TRIAL_RESULT 0"), (900, "TRIALID kept")]
    with pytest.warns(GazelabWarning, match="nothing was recorded during 1 .*'lost'"):
        assert [span.trial_id for span in find_trials(recording_of(TWO, *logged))] == ["kept"]


def test_joined_recordings_are_refused():
    with pytest.raises(InputError, match="clock jumps back at segment 2"):
        find_trials(recording_of(TWO[::-1]))


def test_a_session_with_a_validation_inside_a_trial_and_an_interruption():
    note = "ü " * 60
    recording = recording_of(
        [*TWO, (5000, 6000), (7000, 7500)],
        (0, messages.SIGNATURE),
        (0, messages.SIMULATED),
        (900, messages.trial_start("search", 3, 1)),
        (1100, "PHASE fixation"),
        (1900, "PHASE end"),
        (2990, messages.VALIDATION_START),
        (5100, "PHASE fixation"),
        (5302, "2 PHASE stimulus"),
        (5700, "PHASE rating"),
        (5900, "PHASE end"),
        *((6010, text) for text in messages.trial_variable("note", note)),
        (6010, "TRIAL_RESULT 0"),
        (6900, messages.trial_start("search", 4, 1)),
        (7100, "PHASE fixation"),
    )
    whole, interrupted = find_trials(recording)
    assert recording.simulated
    assert (whole.trial_id, whole.segments, whole.finished) == ("search-3-1", (1, 3), True)
    assert whole.phases == {
        "fixation": (5100, 5300),
        "stimulus": (5300, 5700),
        "rating": (5700, 5900),
    }
    assert whole.variables == {"note": note}
    assert (interrupted.phases, interrupted.finished) == ({"fixation": (7100, 7500)}, False)
    assert np.isnan(interrupted.onset_ms)


OWN = [
    (900, "TRIALID 7"),
    (950, "!V TRIAL_VAR word a"),
    (1050, "image_on_soon"),
    (1200, "-5 image_on a.png"),
    (1700, "image_off"),
    (2900, "TRIALID 8"),
    (2950, "!V TRIAL_VAR word b"),
    (3200, "IMAGE_ON b.png"),
]


@pytest.mark.parametrize(
    ("start", "end", "expected", "finished"),
    [
        ("image_on", "image_off", [(1205, 1700), (3200, 4000)], [True, False]),
        ("image_on", None, [(1205, 2000), (3200, 4000)], [True, True]),
        (None, "image_of", [(1000, 1700), (3000, 4000)], [True, False]),
    ],
)
def test_the_users_own_messages(start, end, expected, finished):
    spans = find_trials(recording_of(TWO, *OWN), start, end)
    assert stimuli(spans) == expected
    assert [span.finished for span in spans] == finished
    assert [(span.trial_id, span.variables["word"]) for span in spans] == [("7", "a"), ("8", "b")]


@pytest.mark.parametrize("shift_ms", [-20, 20, 220], ids=["before", "during", "after"])
def test_several_own_trials_within_one_trial_id(shift_ms):
    logged = [(900, "TRIALID block"), (910, "!V TRIAL_VAR task read")]
    for start_ms, word in ((1100, "a"), (1500, "b")):
        logged += [(start_ms, "on"), (start_ms + 200, "off")]
        logged.append((start_ms + shift_ms, f"!V TRIAL_VAR word {word}"))
    spans = find_trials(recording_of(TWO[:1], *logged), "on", "off")
    assert stimuli(spans) == [(1100, 1300), (1500, 1700)]
    assert [span.variables for span in spans] == [{"task": "read", "word": word} for word in "ab"]


def test_own_messages_may_enclose_a_pause():
    (span,) = find_trials(recording_of(TWO, (900, "begin"), (3800, "stop")), "begin", "stop")
    assert (span.phases["stimulus"], span.segments) == ((1000, 3800), (1, 2))


def test_a_mistyped_message_gets_suggestions():
    with pytest.raises(InputError, match=r"no message begins with 'imgae_on'.*'image_on'"):
        find_trials(recording_of(TWO, *OWN), "imgae_on")


def test_what_precedes_the_start_message_is_a_phase():
    logged = [(1100, "on"), (1300, "off"), (1480, "!V IMGLOAD FILL b"), (1500, "on"), (1700, "off")]
    first, second = find_trials(recording_of(TWO[:1], *logged), "on", "off")
    assert first.phases == {"before": (1000, 1100), "stimulus": (1100, 1300)}
    assert second.phases == {"before": (1300, 1500), "stimulus": (1500, 1700)}
    assert (first.messages, second.messages) == (logged[:2], logged[2:])


@pytest.mark.parametrize(
    "extra",
    [[(4010, "TRIAL_RESULT 0")], [(1500, "DRIFTCORRECT R RIGHT at 1,1")]],
    ids=["unfinished", "drift check"],
)
def test_a_trial_id_that_stands_twice_is_one_trial(extra):
    logged = [(900, "TRIALID 5"), (950, "!V TRIAL_VAR word a"), (2900, "TRIALID 5"), *extra]
    with pytest.warns(GazelabWarning, match="TRIALID 5 stands again"):
        (span,) = find_trials(recording_of(TWO, *logged))
    assert (span.phases["stimulus"], span.variables) == (TWO[1], {"word": "a"})


def test_two_finished_trials_may_share_an_id():
    logged = [(t, "TRIALID 5") for t in (900, 2900)] + [(t, "TRIAL_RESULT 0") for t in (2000, 4000)]
    assert stimuli(find_trials(recording_of(TWO, *logged))) == TWO


def test_opensesames_variables_and_a_value_of_two_lines():
    logged = [(1900, "var word a"), (1900, "variance 3"), (3900, "!V TRIAL_VAR word b\nc")]
    spans = find_trials(recording_of(TWO, *logged))
    assert [span.variables for span in spans] == [{"word": "a"}, {"word": "b\nc"}]


def test_a_session_names_its_own_phases_and_marks_an_aborted_trial():
    logged = [(0, messages.SIGNATURE), (900, "TRIALID t-1-1"), (1100, "PHASE how%20sure")]
    (span,) = find_trials(recording_of(TWO[:1], *logged, (1500, "TRIAL_RESULT -1")))
    assert (span.phases, span.finished) == ({"how sure": (1100, 1500)}, False)
