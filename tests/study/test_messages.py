import shutil
from pathlib import Path

from analysis import load_dataset


def test_our_own_sessions_keep_their_messages(gazelab, tmp_path):
    study = shutil.copytree(Path(__file__).parents[1] / "format_1/study", tmp_path / "study")

    assert gazelab("export", study, "--jobs", 1).status == 0

    dataset = load_dataset(study)
    onsets = dataset.messages[dataset.messages["text"] == "PHASE stimulus"]
    assert list(onsets["time_ms"]) == [0] * len(dataset.trials)
