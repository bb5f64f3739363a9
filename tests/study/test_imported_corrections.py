"""Exclusions and withdrawals in an imported dataset, also over later imports."""

import warnings

import numpy as np
import pandas as pd
import pytest

import analysis
import study
from stimuli_tools.common.errors import GazelabWarning
from study.upkeep.id_search import IdSearch

pytestmark = pytest.mark.slow


def fixations(path, participant, trials, *, name_stimuli=True, shift_px=0):
    """Each trial has a letter for its name, and fixations that are its own."""
    rows = [
        {"participant": participant, "trial": name, "stimulus": f"{name}.png"}
        | {"x_px": 10 * ord(name) + n + shift_px, "y_px": 50, "duration_ms": 100 + ord(name) + n}
        for name in trials
        for n in range(2)
    ]
    table = pd.DataFrame(rows)
    (table if name_stimuli else table.drop(columns="stimulus")).to_csv(path, index=False)
    return path


def imported(files, out, **options):
    """The dataset as a notebook then loads it, and the import's warnings."""
    with warnings.catch_warnings(record=True, action="always") as said:
        analysis.import_files(files, out, **options)
    return analysis.load_dataset(out), " ".join(str(each.message) for each in said)


def excluded(data):
    return data.trials.loc[data.trials["operator_exclusion"].notna(), "trial_id"].tolist()


def exclude(out, name):
    trials = analysis.load_dataset(out).trials
    trial = trials[trials["trial_id"] == name].iloc[0]
    study.exclude(
        out, trial["participant"], "sneezed", task=trial["task"], trial=int(trial["trial"])
    )


@pytest.mark.parametrize("name_stimuli", [True, False])
@pytest.mark.parametrize("shift_px", [0, 7])
def test_an_exclusion_stays_on_its_trial_when_trials_are_numbered_anew(
    tmp_path, name_stimuli, shift_px
):
    file, out, how = tmp_path / "f.csv", tmp_path / "out", {"name_stimuli": name_stimuli}
    imported(fixations(file, "p01", "bcd", **how), out)
    exclude(out, "c")

    data, said = imported(fixations(file, "p01", "abcd", shift_px=shift_px, **how), out)
    assert excluded(data) == ["c"]
    assert "trial 3, and stays excluded" in said

    data, said = imported(fixations(file, "p01", "abde", **how), out)
    assert excluded(data) == []
    assert "do that again" in said

    assert excluded(imported(fixations(file, "p01", "cd", **how), out)[0]) == ["c"]


def test_an_exclusion_of_an_earlier_release_follows_its_trial_too(tmp_path):
    file, out = tmp_path / "f.csv", tmp_path / "out"
    task = imported(fixations(file, "p01", "bcd"), out)[0].trials["task"][0]
    (out / "excluded.csv").write_text(f"participant,task,trial,reason\np01,{task},2,sneezed\n")
    assert excluded(imported(fixations(file, "p01", "abcd"), out)[0]) == ["c"]


def test_an_exclusion_follows_the_trackers_clock_when_its_fixations_change(tmp_path):
    def samples(names, fixation_ms):
        rng, parts = np.random.default_rng(0), []
        for name in names:
            time_ms = 2000 * (ord(name) - 96) + np.arange(0, 1000, 4)
            x_px = 300 + 200 * (time_ms // fixation_ms % 2) + rng.normal(0, 0.3, len(time_ms))
            parts.append(
                pd.DataFrame({"trial": name, "time_ms": time_ms, "x_px": x_px, "y_px": 400})
            )
        pd.concat(parts).assign(participant="p01").to_csv(tmp_path / "s.csv", index=False)
        return tmp_path / "s.csv"

    out = tmp_path / "out"
    imported(samples("bcd", 250), out)
    exclude(out, "c")
    assert excluded(imported(samples("abcd", 200), out)[0]) == ["c"]


def test_withdrawal_leaves_no_trace_and_later_imports_keep_them_out(tmp_path, gazelab):
    files = [fixations(tmp_path / f"{name}.csv", name, "abc") for name in ("anna7", "bert8")]
    out = tmp_path / "out"
    before = analysis.trial_table(imported(files, out)[0]).query("participant == 'bert8'")
    study.exclude(out, "anna7", "asleep")
    study.exclude(out, "bert8", "asleep")
    study.analyze(out, only="quality")
    (out / "my-notes.txt").write_text("anna7 was late")
    assert "no participant 'anna'" in gazelab("withdraw", out, "anna", "--yes").err

    result = gazelab("withdraw", out, "anna7", "--yes")

    def traces():
        paths = [path for path in out.rglob("*") if path.is_file()]
        return [path.name for path in paths if IdSearch("anna7").in_file(path)]

    assert result.status == 0
    assert "my-notes.txt remains" in result.out.replace("\n", "")
    assert traces() == ["my-notes.txt"]
    study.exclude(out, "bert8", undo=True)
    after = analysis.trial_table(analysis.load_dataset(out))
    own = after.columns.drop("scanpath_similarity")  # That one compares with the other viewers.
    pd.testing.assert_frame_equal(after[own], before[own].reset_index(drop=True))
    with pytest.warns(GazelabWarning, match="'anna7' has withdrawn"):
        again = analysis.import_files(files, out)
    assert again.participants["participant"].tolist() == ["bert8"]
    assert traces() == ["my-notes.txt"]


@pytest.mark.parametrize("command", [("note", "p01", "tired"), ("amend", "p01", "age", "24")])
def test_a_note_or_an_amendment_points_to_the_imported_files(tmp_path, gazelab, command):
    imported(fixations(tmp_path / "f.csv", "p01", "ab"), tmp_path / "out")

    outcome = gazelab(command[0], tmp_path / "out", *command[1:])

    assert outcome.status == 2
    assert "import them again" in " ".join(outcome.err.split())
