"""After an exclusion, and without a new export, every reader has the same trials."""

import json

import pandas as pd
import pytest

import analysis
import study as gazelab_study
from stimuli_tools.common.files import PACKAGE_FILE
from study.running.simulation import simulate_cohort
from tests.own_study import own_study

pytestmark = pytest.mark.slow

KEY = ["participant", "task", "trial"]


def keys(table):
    return set(map(tuple, table[KEY].to_numpy().tolist()))


def test_an_exclusion_holds_for_every_reader_at_once(recorded, gazelab, tmp_path):
    everything = analysis.load_dataset(recorded.root).trials
    exported = (recorded.data / PACKAGE_FILE).read_bytes()
    gazelab_study.exclude(recorded, "sim002", "asleep")
    gazelab_study.exclude(recorded, "sim001", "sneezed", task="search", trial=2)
    expected = keys(everything.query("participant == 'sim001'")) - {("sim001", "search", 2)}

    data = analysis.load_dataset(recorded.data)
    assert keys(analysis.trial_table(data).query("not excluded")) == expected

    analysis.write_bids(data, tmp_path / "bids")
    assert keys(pd.read_csv(tmp_path / "bids/derivatives/gazelab/trials.csv")) == expected
    assert [path.name for path in (tmp_path / "bids").glob("sub-*")] == ["sub-sim001"]
    assert (recorded.data / PACKAGE_FILE).read_bytes() == exported

    gazelab_study.analyze(recorded.root, only="quality")
    assert keys(pd.read_csv(recorded.results / "features.csv").query("not excluded")) == expected

    out = tmp_path / "private"
    result = gazelab("streams", "privatize", recorded.root, "--gaze", "none", "--out", out)
    assert result.status == 0, result.err
    copy = analysis.load_dataset(out)
    assert keys(copy.trials) == keys(copy.samples("sim001")) == expected
    assert list(copy.sample_files) == ["sim001"]


def test_shared_data_excludes_failed_checks_and_second_viewings_as_the_study_does(
    gazelab, tmp_path
):
    steps = '{ do = "show", text = "{word}", keys = ["f", "j"], correct = "f" }'
    rows = "kind,word\nmain,cat\nmain,dog\nattention,owl\n"
    study = own_study(tmp_path / "study", steps, rows)
    simulate_cohort(study, 2)
    for journal in study.sessions.glob("*/run-01.jsonl"):
        records = [json.loads(line) for line in journal.read_bytes().splitlines()]
        for record in (record for record in records if record["event"] == "finished"):
            record["values"]["correct"] = journal.parent.name == "sim001"
            record["times_shown"] = 2 if record["trial"] == 1 else 1
        lines = (json.dumps(record, separators=(",", ":")) for record in records)
        journal.write_text("\n".join(lines) + "\n", encoding="utf-8")
    bids, copy = tmp_path / "bids", tmp_path / "copy"
    assert gazelab("export", study.root, "--bids", bids).status == 0
    assert gazelab("streams", "privatize", study.root, "--gaze=none", "--out", copy).status == 0

    for folder in (study.data, bids / "derivatives/gazelab", copy):
        trials = analysis.trial_table(analysis.load_dataset(folder))
        assert trials.groupby("participant")["attention_failed"].max().tolist() == [0, 1]
        repeated = trials[trials["exclusion_reason"] == "shown again after an interruption"]
        assert ("sim001", "look", 1) in keys(repeated)
