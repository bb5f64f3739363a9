"""What leaves the study: markers in every place where somebody can type, and what gaze decided."""

import gzip
import json
import re
import shutil
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import analysis
import study as gazelab_study
from analysis.dataset.sharing import aliases_of
from stimuli_tools.common.errors import InputError
from study.exporting import export_study
from study.folder import Study
from study.running.simulation import simulate_cohort
from tests.lab_folders import contents, copy_of
from tests.own_study import own_study, write_study

pytestmark = pytest.mark.slow

MARKER = "zqmark"
STEPS = """
  { do = "fixate" },
  { do = "show", text = "{word}", keys = ["f", "j"], correct = "f", marks = { onset = 20 } },
  { do = "type", name = "recall", text = "Which word?" },
  { do = "rate", text = "How sure?" },
"""
QUESTIONS = """[questionnaire]
questions = [
  { id = "gender", text = "?", kind = "choice", options = ["Woman", "zqmark gender"] },
  { id = "age", text = "?", kind = "number", minimum = 18, maximum = 99 },
  { id = "nationality", text = "?", kind = "text" },
  { id = "job", text = "?", kind = "text" },
  { id = "group", text = "?", kind = "text" },
]
"""
COPIES = {
    "bids": ("export", "--bids"),
    "copy": ("streams", "privatize", "--gaze=gaussian:sigma_deg=1", "--out"),
    "groups": ("streams", "privatize", "--k=2", "--out"),
}


def rewrite_journal(folder, change):
    path = folder / "run-01.jsonl"
    records = [json.loads(line) for line in path.read_bytes().splitlines()]
    lines = (
        json.dumps(change(record, folder.name) or record, separators=(",", ":"))
        for record in records
    )
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def type_markers(record, participant):
    if record["event"] == "answered" and record["question"] in ("job", "group"):
        record["answer"] = f"{MARKER} {record['question']}"
    elif record["event"] == "answered" and record["question"] == "nationality":
        record["answer"] = f"{MARKER} nationality {participant == 'sim001'}"
    elif record["event"] == "answered" and record["question"] == "gender":
        record["answer"] = "Woman"
    elif record["event"] == "finished":
        record["values"]["recall"] = f"{MARKER} recall"


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """Four sessions, with a marker in each thing that a participant or an operator typed."""
    root = tmp_path_factory.mktemp("sharing") / f"{MARKER}-folder"
    rows = "word,load,recall\ncat,low,a\ndog,high,b\nowl,low,c\n"
    study = own_study(root, STEPS, rows, more=QUESTIONS)
    simulate_cohort(study, 4)
    for folder in study.sessions.glob("sim*"):
        rewrite_journal(folder, type_markers)
        for recording in folder.glob("*.asc"):  # As if the ID had been a name during the session.
            text = recording.read_text(encoding="utf-8")
            recording.write_text(
                text.replace(f"participant {folder.name}", f"participant {MARKER}")
            )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("getpass.getuser", lambda: f"{MARKER}-login")
        gazelab_study.amend(root, "sim001", "participant", f"{MARKER}Anna")
        gazelab_study.amend(root, f"{MARKER}Anna", "participant", "P01", reason=f"{MARKER} why")
        gazelab_study.amend(root, "sim002", "gender", f"{MARKER} gender")
        gazelab_study.amend(root, "sim002", "gender", "", by=f"{MARKER} operator")
        gazelab_study.note(root, "sim002", f"{MARKER} note")
        gazelab_study.exclude(root, "sim003", f"{MARKER} trial", task="look", trial=2)
        gazelab_study.exclude(root, "sim004", f"{MARKER} panic attack")
    return study


def text_of(folder):
    """All that a recipient could read: names, plain and packed text, and Parquet tables."""
    texts = []
    for name, data in contents(folder).items():
        if name.endswith(".gz"):
            data = gzip.decompress(data)
        elif name.endswith(".parquet"):
            data = pd.read_parquet(folder / name).to_csv().encode()
        texts.append(name + data.decode(errors="ignore"))
    return "\n".join(texts).casefold()


def share(gazelab, study, kind, out, *options):
    first, *rest = COPIES[kind]
    command = (
        (first, study.root, *rest) if kind == "bids" else (first, *rest[:1], study.root, *rest[1:])
    )
    outcome = gazelab(*command, out, "--jobs=1", *options)
    assert outcome.status == 0, outcome.err
    return outcome.out, analysis.load_dataset(
        out / "derivatives/gazelab" if kind == "bids" else out
    )


@pytest.mark.parametrize("kind", COPIES)
def test_no_marker_no_date_and_no_excluded_person_leaves(kind, marked, gazelab, tmp_path):
    said, shared = share(gazelab, marked, kind, tmp_path / kind)
    text = text_of(tmp_path / kind)
    assert text_of(marked.data).count(MARKER) > 20
    assert re.findall(f".{{0,40}}{MARKER}.{{0,20}}", text) == []
    assert f"{datetime.now(UTC):%Y-%m-%d}" not in text
    assert "sim004" not in text
    assert sorted(shared.participants["participant"]) == ["P01", "sim002", "sim003"]
    if kind != "groups":
        assert "1 excluded participant and 1 excluded trial" in said
        assert "as typed answers: nationality, job, group, recall" in said
        assert len(shared.trials) == 8
        passing = [
            "word",
            "load",
            "var_recall",
            "response",
            "response_rt_ms",
            "correct",
            "rating",
            "recall_rt_ms",
        ]
        assert shared.trials[passing].notna().all(axis=None)
        assert ("age" in shared.participants) == (kind == "bids")
        assert ("onset" in set(shared.messages["text"])) == (kind == "bids")


@pytest.mark.parametrize("kind", ["bids", "copy"])
def test_keep_adds_that_column_alone(kind, marked, gazelab, tmp_path):
    share(gazelab, marked, kind, tmp_path / kind, "--keep=job")
    assert set(re.findall(rf"{MARKER}.\w*", text_of(tmp_path / kind))) == {f"{MARKER} job"}


@pytest.mark.parametrize("kind", COPIES)
def test_an_id_that_may_be_a_name_gets_a_code(kind, marked, gazelab, tmp_path):
    study = copy_of(marked, tmp_path / "study")
    gazelab_study.amend(study.root, "sim002", "participant", f"{MARKER}AnnaBerger")

    _, shared = share(gazelab, study, kind, tmp_path / kind)

    assert MARKER not in text_of(tmp_path / kind)
    assert re.fullmatch("P01 sim003 x[0-9a-f]{8}", " ".join(shared.participants["participant"]))
    assert set(shared.fixations["participant"]) == set(shared.participants["participant"])


def test_codes_are_told_from_names_dates_and_students_numbers():
    codes = ["7", "007", "P01", "sub-12", "Subject 3b", "a", "gaze2_07", "bino1000", "ANCAT18"]
    others = ["AnnaBerger", "Jörg Öz", "a.berger@uni.example", "19850412", "1985-04-12"]
    assert list(aliases_of(codes + others)) == others


def test_a_tables_copy_has_no_name_in_its_cells_or_as_its_own(gazelab, tmp_path):
    (tmp_path / "raw").mkdir()
    name = f"{MARKER}AnnaBerger"
    for visit in (1, 2):
        table = pd.DataFrame({"t_ms": range(0, 100, 10), "gaze_x_deg": 1.0, "gaze_y_deg": 2.0})
        table = table.assign(subject=name, recording=f"{name}_{visit}")
        table.to_csv(tmp_path / f"raw/{name}-{visit}.csv", index=False)

    options = "--gaze=spatial:step_deg=1", "--out", tmp_path / "copy"
    assert gazelab("streams", "privatize", tmp_path / "raw", *options).status == 0

    assert MARKER not in text_of(tmp_path / "copy")
    copies = pd.concat(map(pd.read_csv, (tmp_path / "copy").glob("*.csv")))
    assert copies[["subject", "recording"]].nunique().tolist() == [1, 2]


def test_a_replays_copy_is_not_named_after_its_player(gazelab, shared_data, tmp_path):
    source = shutil.copy(
        shared_data / "bsor/p1_bang.bsor", tmp_path / "76561198000000001-Bang.bsor"
    )
    gazelab("streams", "privatize", source, "--body=spatial:step_m=0.1", "--out", tmp_path / "copy")
    (copy,) = (tmp_path / "copy").glob("*.bsor")
    assert re.fullmatch("replay-[0-9a-f]{8}", copy.stem)


def test_a_release_and_the_report_show_no_marker(marked, gazelab, tmp_path):
    options = {"epsilon": 1, "cap": 9, "force": True, "out": tmp_path / "result.csv"}
    assert gazelab("analyze", marked.root, "--only=quality,participants", "--jobs=1").status == 0
    result = gazelab_study.release(marked.root, "count", "correct", **options)
    assert MARKER not in repr(result) + text_of(tmp_path)
    page = (marked.results / "report.html").read_text(encoding="utf-8")
    assert "The operator made 7 corrections" in page
    assert re.findall(f".{{0,40}}{MARKER}.{{0,20}}", page) == []
    assert re.findall(f".{{0,40}}{MARKER}.{{0,20}}", text_of(marked.results)) == []


def test_the_old_values_of_a_changed_design_pass_only_on_request(gazelab, tmp_path):
    steps = f'{{ do = "show", text = "{{word}}", seconds = 0.5, caption = "Call {MARKER}" }}'
    study = own_study(tmp_path / "study", steps, "word\ncat\n")
    simulate_cohort(study, 1)
    settings = study.root / "study.toml"
    settings.write_text(settings.read_text(encoding="utf-8").replace(MARKER, "us"), "utf-8")
    assert gazelab("simulate", study.root, "--participants=1", "--jobs=1").status == 0

    said, shared = share(gazelab, study, "bids", tmp_path / "bids")
    _, with_changes = share(gazelab, study, "bids", tmp_path / "kept", "--keep=design_changes")

    assert MARKER not in text_of(tmp_path / "bids")
    assert "design_changes" in said
    assert shared.trials["design_version"].tolist() == [1, 2]
    assert MARKER in with_changes.info.design_changes[2][0]


def test_an_import_of_bids_with_two_screens_asks_for_no_rig(gazelab, tmp_path):
    study = own_study(tmp_path / "study", '{ do = "show", text = "a", seconds = 0.5 }', "n\n1\n")
    simulate_cohort(study, 2)
    gazelab_study.amend(study.root, "sim001", "distance_mm", 500)
    share(gazelab, study, "bids", tmp_path / "bids")

    said = gazelab("import", tmp_path / "bids", "--out", tmp_path / "back").out

    assert "--rig" not in said
    screens = analysis.load_dataset(tmp_path / "back").screens()
    assert [screen.distance_mm for screen in screens] == [500, 700]


@pytest.mark.parametrize("correction", [("amend", "participant", "P01"), ("exclude", "asleep")])
def test_a_notebook_cannot_share_what_was_taken_back_since(correction, recorded, tmp_path):
    data = analysis.load_dataset(recorded.root)
    getattr(gazelab_study, correction[0])(recorded.root, "sim001", *correction[1:])

    with pytest.raises(InputError, match="still holds what was taken back"):
        analysis.write_bids(data, tmp_path / "bids")

    gazelab_study.export(recorded.root)
    analysis.write_bids(analysis.load_dataset(recorded.root), tmp_path / "bids")
    assert "sim001" not in text_of(tmp_path / "bids")


def test_a_column_that_gazelab_does_not_know_stays(tmp_path):
    data = analysis.example_dataset()
    data.trials["added_later"] = 1.5
    data.fixations["by_hand"] = MARKER
    left_out = analysis.write_bids(data, tmp_path / "bids")
    assert "Left out, as columns of unknown origin: added_later, by_hand." in left_out
    shared = analysis.load_dataset(tmp_path / "bids/derivatives/gazelab")
    assert ("condition" in shared.trials, "added_later" in shared.trials) == (True, False)
    assert MARKER not in text_of(tmp_path)


def test_an_import_shares_no_file_name_or_own_column_and_its_ratings_set_no_budgets(tmp_path):
    rows = {"participant": list("ab"), "trial": 1, "x_px": 300, "y_px": 200, "duration_ms": 250}
    source = tmp_path / f"{MARKER} fixations.csv"
    pd.DataFrame(rows | {"rating": [2, 7], "operator": MARKER}).to_csv(source, index=False)
    data = analysis.import_files(source, tmp_path / "data")
    assert MARKER in text_of(tmp_path / "data")
    analysis.write_bids(data, tmp_path / "bids")
    assert MARKER not in text_of(tmp_path / "bids")
    with pytest.raises(InputError, match="no ratings of privacy"):
        gazelab_study.release(tmp_path / "data", "count", "rating", equals=7, cap=9)


def test_items_and_phases_reach_bids_and_a_copy(gazelab, tmp_path):
    steps = """
      { do = "fixate" },
      { do = "show", name = "offer", seconds = 0.3, items = [
          { name = "good", image = "red.png", position_deg = [-5, 0] },
          { name = "price", text = "{price}", position_deg = [5, 0] },
      ] },
      { do = "blank", name = "gap", seconds = { from = 0.1, to = 0.4 } },
      { do = "show", name = "pick", click = true, correct = "yes", items = [
          { name = "yes", text = "Buy", position_deg = [0, -3] },
          { name = "no", text = "Leave", position_deg = [0, 3] },
      ] },
    """
    study = own_study(tmp_path / "study", steps, "price\ncheap\ndear\n")
    simulate_cohort(study, 1)
    share(gazelab, study, "bids", tmp_path / "bids")
    raw = analysis.load_dataset(study.root)

    areas = pd.read_csv(tmp_path / "bids/derivatives/gazelab/screen_areas.tsv", sep="\t")
    items = areas[areas["aoi"].isin(["good", "price"])]
    assert items.groupby(["phase", "aoi"]).size().to_dict() == {
        ("offer", "good"): 2,
        ("offer", "price"): 2,
    }
    good = items[items["aoi"] == "good"].iloc[0]
    assert good["x_px"] + good["width_px"] / 2 == pytest.approx(512 - 156.8, abs=1.5)  # 5° left.
    [events] = (tmp_path / "bids").rglob("*_events.tsv")
    named = ["gap_duration_ms", "clicked_item", "pick_correct"]
    assert pd.read_csv(events, sep="\t")[named].notna().all(axis=None)
    assert "trial 1 phase pick" in text_of(tmp_path / "bids")

    _, copy = share(gazelab, study, "copy", tmp_path / "copy")
    pd.testing.assert_frame_equal(copy.trials[named], raw.trials[named])
    pd.testing.assert_frame_equal(
        *(each.screen_areas()[["trial", "phase", "aoi", "x_px"]] for each in (copy, raw))
    )


def test_what_a_python_task_stores_stays_and_its_answers_count_as_gaze(gazelab, tmp_path):
    code = (
        "from protocols import fixate, register_task, show\n"
        "def look(trial):\n"
        "    fixate(trial)\n"
        "    show(trial, text=trial.row['word'], keys=['f'])\n"
        f"    trial.values.update(remark='{MARKER}', clock=1_790_000_000)\n"
        "register_task('look', look)\n"
    )
    root = write_study(
        tmp_path / "s", "", session='extensions = ["t.py"]', files={"t.py": code}
    ).root
    for command in (("stimuli",), ("simulate", "--participants=1", "--jobs=1")):
        assert gazelab(command[0], root, *command[1:]).status == 0
    said, bids = share(gazelab, Study(root), "bids", tmp_path / "bids")
    _, copy = share(gazelab, Study(root), "copy", tmp_path / "copy")
    assert "as columns of unknown origin: remark, clock" in said
    assert MARKER not in text_of(tmp_path / "bids") + text_of(tmp_path / "copy")
    assert ("response_rt_ms" in bids.trials, "response_rt_ms" in copy.trials) == (True, False)


@pytest.fixture(scope="module")
def saccades(tmp_path_factory):
    steps = """
      { do = "fixate" },
      { do = "show", images = ["red.png", "blue.png"], positions_deg = [[-8, 0], [8, 0]], size_deg = 2, until_gaze = "any", margin_deg = 3, correct = "{answer}", seconds = 1.5 },
      { do = "blank", seconds = 0.2 },
      { do = "feedback", right = "", seconds = 0.3 },
    """  # noqa: E501
    root = tmp_path_factory.mktemp("saccades") / "study"
    study = own_study(root, steps, "answer\nred.png\nblue.png\n", task="repeats = 10")
    simulate_cohort(study, 2)
    export_study(study)
    return study


def test_a_copy_keeps_nothing_that_gaze_decided(saccades, gazelab, tmp_path):
    raw = analysis.load_dataset(saccades.root).trials.set_index(["participant", "trial"])

    def strongest_link(*options):
        """The largest correlation of the raw latency with anything but the positions."""
        out = tmp_path / f"copy{len(options)}"
        _, copy = share(gazelab, saccades, "copy", out, *options)
        samples = pd.concat(map(copy.samples, copy.sample_files))
        times = samples.groupby(["participant", "trial", "phase"], observed=True)["time_ms"]
        clues = times.agg(["min", "max", "size"]).unstack()
        clues.columns = clues.columns.to_flat_index()
        phases = copy.phases.pivot_table("duration_ms", ["participant", "trial"], "phase")
        clues = clues.join(phases.add_suffix("_ms")).join(
            copy.trials.set_index(["participant", "trial"])
        )
        clues = clues.select_dtypes(["number", "boolean"]).astype(float)
        clues = clues.loc[:, clues.std() > 0]
        return copy, max([0, *clues.corrwith(raw["response_rt_ms"]).abs().dropna()])

    copy, link = strongest_link()
    assert link < 0.5
    assert copy.trials[["correct", "stimulus_duration_ms", "timed_out"]].isna().all(axis=None)
    assert "response" not in copy.trials
    assert set(copy.samples("sim001")["phase"]) == {"fixation", "stimulus"}
    assert np.ptp(copy.samples("sim001").groupby("trial").size()) <= 1
    assert analysis.trial_table(copy)["fixation_count"].notna().all()
    assert strongest_link("--keep=stimulus_duration_ms")[1] > 0.95


def test_the_report_of_an_import_names_files_without_their_folders(tmp_path):
    folder = tmp_path / f"Anna {MARKER}"
    folder.mkdir()
    (folder / "p01.csv").write_text(
        "trial,stimulus,x_px,y_px,duration_ms\n1,a,5,5,200\n2,a,9,9,300\n"
    )
    (folder / "areas.csv").write_text("stimulus,aoi,x,y,width,height\na,b,0,0,8,8\nc,b,0,0,8,8\n")
    data = analysis.import_files(folder / "p01.csv", folder / "data", areas=folder / "areas.csv")
    data = data.noting(rf"C:\Users\{MARKER} B\a.csv and \\lab\{MARKER}\b.csv differ in left/right.")

    analysis.analyze(data, tmp_path / "results", only="quality", progress=False)

    text = text_of(tmp_path / "results")
    assert re.findall(f".{{0,40}}{MARKER}.{{0,20}}", text) == []
    assert "areas.csv: it has areas for what no trial showed" in text
    assert "a.csv and b.csv differ in left/right." in text
