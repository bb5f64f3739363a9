"""What each release's own manual shows still works today."""

import doctest
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pingouin
import pytest
import typer

import analysis
from docs.surface import public_objects
from study import templates
from study.cli.app import build_app
from study.rig import Rig
from study.settings import StudySettings
from tests.release.examples import commands_in, stored_examples
from tests.small_study import SCREEN

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::stimuli_tools.GazelabWarning"),
]

ROOT = Path(__file__).parents[2]
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
EXAMPLES = [example for example in stored_examples() if example.release != VERSION]
"""Those of the present version are the manual's, which has its own tests."""
GONE = ("crossed_test", "crossed_pairs")
"""Names that were broken on purpose. The changelog must give the upgrade step of each."""
EDITS_OF_THE_SOURCE = ("class Glimpse(Task)", '"long_fixation_share": Feature(')
"""0.1.0 was extended by editing it. Those examples are no programs."""
NEEDS_A_PERSON = ("run", "check", "view", "validation run")


def of_language(language):
    return [example for example in EXAMPLES if example.language == language]


def label(example):
    return f"{example.release} {Path(example.page).stem}"


def without_gone(code):
    return "\n".join(line for line in code.splitlines() if not re.search("|".join(GONE), line))


def test_the_changelog_names_what_is_gone():
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").partition("\n## 0.2.0")[0]
    gone = [name for name in GONE if not hasattr(analysis.stats, name)]

    assert [name for name in gone if name not in changelog] == []


def test_every_command_line_is_understood():
    app = typer.main.get_command(build_app())
    lines = [line for example in of_language("console") for line in commands_in(example.code)]

    assert len(lines) > 100
    for line in lines:
        command, words = app, shlex.split(line, comments=True)[1:]
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(line, words)


@pytest.mark.parametrize("example", of_language("toml"), ids=label)
def test_settings_keep_their_values(example):
    given = tomllib.loads(example.code)
    if "steps" in given:
        given = {"session": {"tasks": ["own"]}, "tasks": {"own": given | {"list": "own.csv"}}}
    model = Rig if "screen" in given else StudySettings

    read = model.model_validate(given).model_dump(mode="json", by_alias=True)

    assert plain_values(given).items() <= plain_values(read).items()


def plain_values(table, path=()):
    """Each number and text by its path of keys. Lists have several spellings, and are left out."""
    found = {}
    for key, value in table.items():
        if isinstance(value, dict):
            found |= plain_values(value, (*path, key))
        elif not isinstance(value, list):
            found[*path, key] = value
    return found


@pytest.mark.parametrize(
    "example",
    [each for each in of_language("pycon") if not any(name in each.code for name in GONE)],
    ids=lambda example: re.findall(r"(\w+)\(", example.code)[-1],
)
def test_the_reference_runs(example, examples_folder):
    """The results may have gained columns since, so they are not compared."""
    variables = {name.rpartition(".")[2]: value for name, value in public_objects().items()}
    variables |= {"__name__": "example", "study_folder": examples_folder / "my-study"}
    variables |= {"np": np, "pd": pd, "pingouin": pingouin}
    for step in doctest.DocTestParser().get_examples(example.code):
        if step.options.get(doctest.SKIP):
            continue
        if step.exc_msg:
            with pytest.raises(Exception, match=re.escape(step.exc_msg.split(": ")[1][:10])):
                exec(step.source, variables)
        else:
            exec(step.source, variables)


def what_the_guides_assume():
    """The variables that their examples leave to the reader."""
    time_ms = np.arange(-200.0, 1000)
    x_px, y_px = np.where(time_ms < 500, 300.0, 600.0), np.full(len(time_ms), 400.0)
    pupil = np.full(len(time_ms), 1000.0)
    data = analysis.load_dataset("my-study")
    first = data.trials[["participant", "task", "trial"]].tail(1)
    pose = [0, 1.6, 0, 0, 0, 0, 1]
    return {
        "__name__": "example",
        "time_ms": time_ms,
        "x_px": x_px,
        "y_px": y_px,
        "x_deg": x_px / 30,
        "y_deg": y_px / 30,
        "pupil": pupil,
        "screen": SCREEN,
        "samples": pd.DataFrame({"time_ms": time_ms, "x_px": x_px, "y_px": y_px, "pupil": pupil}),
        "fixations": data.fixations.merge(first),
        "saccades": data.saccades.merge(first),
        "tracker": [(frame / 90, (1, 2), pose, pose, pose) for frame in range(5)],
        "send": lambda *_: None,
    }


WITH_OWN_STUDY = ("tutorial.md", "own-study.md", "statistics.md")
WITH_USERS_FILES = ("recordings.md", "time-courses.md")
GUIDES = sorted(
    {
        (example.release, example.page)
        for example in of_language("python")
        if not example.page.endswith(WITH_OWN_STUDY + WITH_USERS_FILES)
    }
)


@pytest.mark.parametrize(("release", "page"), GUIDES)
def test_the_python_of_a_guide_runs(release, page, examples_folder):
    for name in ("data", "new-data"):
        shutil.copytree("my-study/data", name)
    variables = what_the_guides_assume()

    for example in of_language("python"):
        if example[:2] == (release, page) and not example.code.startswith(EDITS_OF_THE_SOURCE):
            exec(without_gone(example.code), variables)


@pytest.fixture
def follow(tmp_path, monkeypatch, gazelab):
    """Do what some pages say to the study of this name, apart from what needs a person."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(templates, "GAZE3P_SCREEN", SCREEN)

    def run(line, name):
        words = shlex.split(line, comments=True)[1:]
        if name in words and "me" not in words and not " ".join(words).startswith(NEEDS_A_PERSON):
            if words[0] == "release":  # As the changelog says, these few people give mostly noise.
                words.append("--force")
            outcome = gazelab(*words)
            assert outcome.status == 0, f"{line}: {outcome.err}"

    def follow(release, name, *pages):
        for page in pages:
            examples = [e for e in EXAMPLES if e.release == release and e.page.endswith(page)]
            assert examples, page
            for _, _, language, code in examples:
                if language == "console":
                    for line in commands_in(code):
                        run(line, name)
                elif language == "python":
                    exec(without_gone(code.replace("my-study", name)), {})
                elif page in ("tutorial.md", "own-study.md"):
                    file = {"toml": "study.toml", "csv": "trials.csv"}[language]
                    (tmp_path / name / file).write_text(code, encoding="utf-8")

    return follow


def test_a_study_from_a_list(follow, tmp_path):
    follow("0.2.0", "words", "own-study.md", "mixed-models.md")
    tests = pd.read_csv(tmp_path / "words/results/mixed_tests.csv").set_index("term")
    assert (tests.loc[["frequency"], "p"] < 0.05).all()

    follow("0.2.0", "words", "texts.md", "run-a-session.md", "bids.md", "corrections.md")
    assert (tmp_path / "shared/participants.tsv").exists()
    assert not (tmp_path / "words/sessions/sim003").exists()


def test_the_privacy_study(follow, tmp_path):
    """0.2.0's tutorial has the same settings and commands."""
    follow("0.1.0", "tour", "tutorial.md", "statistics.md")

    assert len(pd.read_csv(tmp_path / "tour/data/participants.csv")) == 8
    assert (tmp_path / "tour/results/report.html").exists()
    assert (tmp_path / "tour-bids/participants.tsv").exists()
