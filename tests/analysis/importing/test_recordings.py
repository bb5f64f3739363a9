import pytest

from stimuli_tools.common import messages
from stimuli_tools.common.errors import InputError
from tests.analysis.importing.inputs import asc_text, closing, fixations, run_import, save


def test_trial_variables_become_columns(tmp_path):
    text = asc_text({0: closing(trial=6, image="007", rt=1.5), 1: closing(trial=2, image="010")})
    dataset = run_import(
        tmp_path / "data", save(tmp_path / "01.txt", text), columns=["stimulus=image"]
    )
    shown = dataset.trials[
        ["participant", "trial", "trial_id", "var_trial", "stimulus", "recording"]
    ]
    assert shown.to_numpy().tolist() == [
        ["01", 1, "0", 6, "007", "01.txt"],
        ["01", 2, "1", 2, "010", "01.txt"],
    ]
    assert list(dataset.fixations.groupby("trial").size()) == [3, 3]
    assert dataset.info.resolution_px == (1024, 768)
    assert not dataset.info.simulated


def test_the_users_messages_cut_the_trials(tmp_path):
    cut = [(300, "image_on a.jpg"), (600, "image_off"), *closing()]
    path = save(tmp_path / "p.asc", asc_text({1: cut, 2: [cut[0], *closing()], 3: cut}))
    dataset = run_import(tmp_path / "data", path, start_message="image_on", end_message="image_off")
    assert dataset.trials[["trial", "stimulus_duration_ms"]].to_numpy().tolist() == [
        [1, 300],
        [3, 300],
    ]
    assert "without an end message were left out: 2" in dataset.info.notes[0]


def test_a_participants_recordings_count_on(tmp_path):
    for name, mark in (("a", 1), ("b", "x")):
        trials = {n: closing(who="p1", mark=mark) for n in (1, 2)}
        save(tmp_path / "raw" / f"{name}.asc", asc_text(trials))
    dataset = run_import(tmp_path / "data", tmp_path / "raw", columns=["participant=who"])
    assert list(dataset.trials["trial"]) == [1, 2, 3, 4]
    assert list(dataset.trials["mark"]) == ["1", "1", "x", "x"]
    assert list(dataset.fixations.groupby("trial").size()) == [3] * 4
    assert dataset.samples("p1").groupby("trial").size().to_dict() == dict.fromkeys(
        range(1, 5), 450
    )


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for folder in ("s1", "s2"):
        save(tmp_path / "raw" / folder / "eye.asc", asc_text({1: closing()}))
    dataset = run_import(tmp_path / "data", tmp_path / "raw")
    assert list(dataset.participants["participant"]) == ["s1/eye", "s2/eye"]


def test_gaze_is_never_counted_twice(tmp_path):
    asc = save(tmp_path / "007.asc", asc_text({1: closing()}))
    assert len(run_import(tmp_path / "data", asc, asc).trials) == 1
    with pytest.raises(InputError, match="both hold trials of participant '007'"):
        run_import(tmp_path / "data", asc, save(tmp_path / "f.csv", fixations()))


def test_our_own_recordings_keep_their_keys_and_the_last_showing(tmp_path):
    def shown(rating):
        variables = closing(task="my%20task", kind="practice", rating=rating, cue="%3D1%2B1")
        return [(100, "PHASE stimulus"), (800, messages.PHASE_END), *variables]

    first = {"my%20task-4-1": shown(1), "my%20task-5-1": shown(2), "my%20task-6-1": []}
    marks = [messages.SIGNATURE, messages.SIMULATED]
    for name, trials in (("b", first), ("a", {"my%20task-5-2": shown(7)})):
        save(tmp_path / "sessions" / "P9" / f"{name}.asc", asc_text(trials, first_lines=marks))
    dataset = run_import(tmp_path / "data", tmp_path / "sessions")
    trials = dataset.trials.sort_values("trial")
    assert trials[
        ["participant", "task", "trial", "kind", "rating", "cue"]
    ].to_numpy().tolist() == [
        ["P9", "my task", 4, "practice", 1, "=1+1"],
        ["P9", "my task", 5, "practice", 7, "=1+1"],
    ]
    assert dataset.samples("P9").groupby("trial").size().to_dict() == {4: 450, 5: 450}
    assert dataset.info.simulated


def test_a_real_recording(shared_data, tmp_path):
    dataset = run_import(tmp_path / "data", shared_data / "eyelink/bino1000.asc")
    assert list(dataset.trials["var_trial"][:2]) == [2, 6]
    assert list(dataset.trials["direction"][:2]) == ["Left", "Right"]
    assert len(dataset.samples("bino1000")) == 3467
    assert set(dataset.fixations["eye"]) == {"left", "right"}
