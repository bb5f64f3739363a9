"""Less usual forms of lost gaze, repeated rows, trials and variables, which could be misread."""

import re

import numpy as np
import pandas as pd
import pytest

from analysis import import_files, read_recording
from analysis.dataset.spans import find_trials
from stimuli_tools.common.errors import InputError
from tests.analysis.importing.inputs import TRIAL_MS, asc_text, closing, fixations, gaze, save

pytestmark = pytest.mark.slow


@pytest.fixture
def read(tmp_path):
    def read(content, name="p1.csv", sheet=None, **options):
        trials = sheet and save(tmp_path / "sheet.csv", sheet)
        return import_files(
            save(tmp_path / name, content), tmp_path / "data", trials=trials, **options
        )

    return read


def samples(n_lost, point=(500.0, 300.0), **validity):
    """100 samples, of which the last are lost. `validity` names a column's valid and lost value."""
    time_ms = np.arange(0, TRIAL_MS, 9)
    is_lost = np.arange(100) >= 100 - n_lost
    x, y = (np.where(is_lost, mark, axis) for mark, axis in zip(point, gaze(time_ms), strict=True))
    flags = {name: np.where(is_lost, lost, valid) for name, (valid, lost) in validity.items()}
    return pd.DataFrame({"trial": 1, "time_ms": time_ms, "x_px": x, "y_px": y, **flags})


@pytest.mark.parametrize(
    ("table", "loss"),
    [
        (samples(10, point=(-1920, -1080)), [0.1]),
        (samples(70, validity=(1, 0)), [0.7]),
        (samples(10, validity=(0, 1)), [0.1]),
        (samples(10, is_gaze_valid=("yes", "no")), [0.1]),
        (
            pd.concat([samples(0, validity=(0, 4)), samples(100, validity=(0, 4)).assign(trial=2)]),
            [0, 1],
        ),
        (samples(1, point=("#VALUE!", 300)), [0.01]),
    ],
    ids=["scaled mark", "mostly lost", "1 is lost", "other name", "whole trial", "odd cell"],
)
def test_lost_gaze_in_a_table(read, table, loss):
    assert list(read(table).trials["data_loss"]) == pytest.approx(loss)


def test_many_odd_cells_are_refused(read):
    with pytest.raises(InputError, match=r"line 92: 'lost' .* is not a number"):
        read(samples(10, point=("lost", "lost")))


def test_any_number_of_edf2asc_is_lost_gaze(tmp_path):
    text = re.sub(r"(?m)^(101\d\d)\t.*", r"\1\t999.0\t999.0\t0.0\t...", asc_text({1: closing()}))
    assert read_recording(save(tmp_path / "p1.asc", text)).samples["left_x"].isna().sum() == 50


def test_a_fixation_repeated_on_rows_without_times(read):
    table = fixations().drop(columns="start_ms")
    data = read(table.loc[table.index.repeat(30)])
    assert list(data.fixations["duration_ms"]) == [280] * 12


@pytest.mark.parametrize(("per_ms", "unit"), [(0.001, "s"), (1000, "us")])
def test_starts_in_another_unit_than_durations(read, per_ms, unit):
    table = fixations().assign(start_ms=lambda table: table["start_ms"] * per_ms)
    with pytest.raises(InputError, match=f"Add --unit time={unit} --unit duration=ms"):
        read(table)
    data = read(table, unit={"time": unit, "duration": "ms"})
    assert list(data.fixations["start_ms"]) == [0, 300, 600] * 4


def test_two_spellings_of_a_number_are_one_rating(read):
    assert list(read(fixations().assign(rating=["5", "5.0", "5"] * 4)).trials["rating"]) == [5] * 4


@pytest.mark.parametrize(
    "header", ["RECORDING_SESSION_LABEL,IA_RUN_COUNT", "recording_session_label,ia_id"]
)
def test_an_interest_area_report_is_named_by_any_of_its_columns(read, header):
    with pytest.raises(InputError, match="this is an interest area report"):
        read(f"{header}\np1,1\n")


@pytest.mark.parametrize("text", ["VAR side {}", "TRIAL_VAR side {}", "!V TRIAL_VAR_DATA 7 {}"])
def test_spellings_of_a_variable(tmp_path, text):
    trials = {side: [(800, text.format(side)), *closing()] for side in ("left", "right")}
    file = save(tmp_path / "p1.asc", asc_text(trials, first_lines=["TRIAL_VAR_LABELS item side"]))
    spans = find_trials(read_recording(file))
    assert [span.variables["side"] for span in spans] == ["left", "right"]


def test_one_trial_whose_variable_changes_is_pointed_out(read):
    logged = [(0, "go"), (400, "var side left"), (450, "go"), (800, "var side right")]
    text = asc_text({1: [*logged, *closing()]})
    assert any("'side' takes 2 values" in note for note in read(text, "p1.asc").info.notes)
    assert list(read(text, "p1.asc", start_message="go").trials["side"]) == ["left", "right"]


def twice(first, second):
    """Two trials, each of whose TRIALIDs also stands before a part with the `first` messages."""
    text = asc_text({"1a": first, "1b": second, "2a": first, "2b": second})
    return re.sub(r"(TRIALID \d)[ab]", r"\1", text)


def test_of_a_repeated_trialid_the_one_with_variables_counts(read):
    data = read(twice(closing(), closing(side="left")), "p1.asc", "trial,rating\n1,2\n2,7\n")
    assert list(data.trials["tracker_onset_ms"]) == [12_000, 16_000]
    assert list(data.trials["rating"]) == [2, 7]


def test_a_sheet_is_not_joined_to_trialids_that_stand_twice(read):
    text, sheet = twice([], [(100, "image_on")]), "trial,rating\n1,2\n2,7\n"
    with pytest.raises(InputError, match=r"TRIALID 1 stands twice .* --start-message"):
        read(text, "p1.asc", sheet)
    assert list(read(text, "p1.asc", sheet, start_message="image_on").trials["rating"]) == [2, 7]


@pytest.mark.parametrize(
    ("ids", "sheet", "ratings"),
    [
        ((0, 1, 2), "trials.thisN,rating\n1,7\n2,4\n", [0, 7, 4]),
        ((0, 1, 2), "trials.thisN,rating\n0,2\n1,None\n2,4\n", [2, 0, 4]),
        ((0, 2, 3), "trial,rating\n1,2\n2,7\n3,4\n4,5\n", [2, 4, 5]),
        ((3, 8, 9), "trial,rating\n1,2\n2,7\n3,4\n", [2, 7, 4]),
    ],
    ids=["first row absent", "no answer", "a trial unrecorded", "ids are items"],
)
def test_a_gap_shifts_no_rating(read, ids, sheet, ratings):
    text = asc_text(dict.fromkeys(ids, closing()))
    data = read(text, "p1.asc", sheet, column={"trial": sheet.split(",")[0]})
    assert list(data.trials["rating"].fillna(0)) == ratings


def test_starts_far_apart_are_no_fault_where_each_is_another_trial(read):
    table = fixations(trials=range(1, 7)).iloc[::3].assign(duration_ms=30)
    assert len(read(table.assign(start_ms=table.index * 10_000)).fixations) == 12
