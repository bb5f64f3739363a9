"""Items and measured steps, from the simulated session to the pixels, messages and tables."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageColor

from analysis import area_table, fixation_table
from protocols.display.pages import Pages
from protocols.display.painter import paint
from protocols.storage.migrations import conditions_from_plan
from stimuli_tools.catalogue import load_catalogue
from study.design.differences import design_differences
from study.exporting import export_study
from study.folder import Study
from study.running.planning import trial_scenes
from study.running.simulation import simulate_cohort
from study.sessions.inventory import find_session
from tests.own_study import enrolled, own_study
from tests.small_study import SCREEN

pytestmark = pytest.mark.slow

PLACES_PX = [(x, y) for x in (200, 511, 800) for y in (160, 385, 600)]
COLOURS = ["red", "lime", "blue", "yellow", "magenta"]
SHAPES = ["disc", "ring", "rectangle", "frame", "cross", "arrow"]


@st.composite
def screens(draw):
    """Up to five items as TOML, each in a colour of its own, which is also its name."""
    count = draw(st.integers(1, len(COLOURS)))
    items = []
    for colour, at_px in zip(COLOURS[:count], draw(st.permutations(PLACES_PX)), strict=False):
        size_px = draw(st.integers(41, 120))
        kinds = [
            f'shape="{draw(st.sampled_from(SHAPES))}", colour="{colour}", size_px={size_px}, '
            f"angle_deg={draw(st.sampled_from([0, 30, 90, 225]))}",
            f'text="H H", colour="{colour}", size_px={size_px // 3 + 10}, bold=true',
            *([f'image="{colour}.png", size_px={size_px}'] if colour in COLOURS[:3] else []),
        ]
        moves = str(draw(st.booleans())).lower()
        what = draw(st.sampled_from(kinds))
        items.append(f'{{name="{colour}", {what}, position_px={list(at_px)}, shuffle={moves}}}')
    return f"items=[{', '.join(items)}]"


def exported(study, participants=1):
    simulate_cohort(study, participants)
    return export_study(study).dataset


@settings(max_examples=6)
@given(screens(), screens())
def test_pixels_areas_and_messages_agree_for_any_items(tmp_path_factory, first, second):
    steps = ", ".join(
        f'{{do="show", name="{name}", seconds=0.2, shuffle=true, {items}}}'
        for name, items in {"one": first, "two": second}.items()
    )
    study = own_study(tmp_path_factory.mktemp("items"), steps)

    areas = exported(study).screen_areas()

    session = find_session(study, "sim001")
    lines = next(session.folder.glob("*.asc")).read_text().splitlines()
    sent = {w[-1]: list(map(int, w[-5:-1])) for w in map(str.split, lines) if "IAREA" in w}
    areas["label"] = areas["phase"] + ":" + areas["aoi"].str.replace(" ", "_")
    assert set(sent) == set(areas["label"])
    for scene in trial_scenes(study, load_catalogue(study.stimuli), session.header.plan.trials[0]):
        pixels = np.asarray(paint(scene, Pages(SCREEN, study.settings.appearance))).astype(int)
        unexplained = (pixels != ImageColor.getrgb(study.settings.appearance.background)).any(2)
        own = areas[(areas["phase"] == scene.step.name) & areas["is_item"]]
        assert sorted(own["aoi"]) == sorted(item.name for item in scene.step.items)
        for area in own.itertuples():
            box = area.x_px, area.y_px, area.x_px + area.width_px, area.y_px + area.height_px
            left, top, right, bottom = map(int, box)
            assert sent[area.label] == [left, top, right, bottom]
            ys, xs = np.nonzero(np.abs(pixels - ImageColor.getrgb(area.aoi)).max(axis=2) < 80)
            gaps_px = xs.min() - left, ys.min() - top, right - xs.max() - 1, bottom - ys.max() - 1
            is_text = next(item.text for item in scene.step.items if item.name == area.aoi)
            # A pointed corner fades out, and a text has a margin.
            assert 0 <= min(gaps_px) <= max(gaps_px) <= (60 if is_text else 4)
            unexplained[top:bottom, left:right] = False
        assert not unexplained.any()


def test_a_planted_dwell_is_on_its_item_wherever_that_lies(tmp_path):
    steps = """{do="fixate"}, {do="show", seconds=4, shuffle=true, grid=[1, 3], size_px=150, items=[
        {name="a", image="red.png"}, {name="b", shape="rectangle"}, {name="c", text="word"}]}"""
    planted = "[simulation]\n"
    planted += 'effects = [{column="x", on="dwell_ms", item="b", size=1200, varies_by=0}]'
    study = own_study(tmp_path, steps, "x\n0\n1\n", task="repeats = 20", more=planted)

    dwell_ms = area_table(exported(study, 2)).groupby(["aoi", "x"])["dwell_ms"].mean()

    assert dwell_ms["b", 1] - dwell_ms["b", 0] == pytest.approx(1200, rel=0.25)
    assert dwell_ms["a", 1] - dwell_ms["a", 0] == pytest.approx(-600, rel=0.4)


def test_the_observer_looks_away_after_a_planted_time(tmp_path):
    steps = '{do="fixate"}, {do="show", image="red.png", size_px=500, until_away_s=1}'
    planted = "[simulation]\n"
    planted += 'effects = [{column="new", on="stimulus_duration_ms", size=5000, varies_by=0}]'
    study = own_study(tmp_path, steps, "new\n0\n1\n", task="repeats = 6", more=planted)

    trials = exported(study).trials

    assert trials["looked_away"].all()
    means_ms = trials.groupby("new")["stimulus_duration_ms"].mean()
    assert means_ms[1] - means_ms[0] == pytest.approx(5000, rel=0.3)


def test_fixations_on_every_page_have_their_word(tmp_path):
    text = "<page>".join(" ".join(f"{page}word{n}" for n in range(12)) for page in "abc")
    steps = '{do="show", text="{t}", keys=["space"], back="left"}'

    fixations = fixation_table(exported(own_study(tmp_path, steps, f"t\n{text}\n")))

    words = fixations["aoi"].str.extract(r"(?P<number>\d+) (?P<page>\w)word(?P<n>\d+)").dropna()
    assert len(words) > 0.9 * len(fixations)
    first = words["page"].map({"a": 1, "b": 13, "c": 25})
    assert (words["number"].astype(int) == first + words["n"].astype(int)).all()
    assert set(words["page"]) == set("abc")


def test_what_a_python_task_draws_as_it_runs_has_its_areas(tmp_path):
    code = """import protocols
def look(trial):
    n = len(trial.earlier)
    protocols.show(trial, text=f"trial {n}", seconds=0.3)
    protocols.show(trial, name="dot", seconds=0.3, items=[{"shape": "disc", "size_px": 20 + n}])
protocols.register_task("look", look)
"""
    files, extensions = {"mine.py": code}, 'extensions = ["mine.py"]'
    study = own_study(tmp_path, "", task="repeats = 3", session=extensions, files=files)

    areas = exported(study).screen_areas()

    assert areas.query("phase == 'dot'")["width_px"].tolist() == [20, 21, 22]
    assert [name for name in areas["aoi"] if name.startswith("2 ")] == ["2 0", "2 1", "2 2"]


def test_a_session_of_gaze3p_that_was_stored_without_steps_goes_on_as_planned(tmp_path):
    stored = Path(__file__).parents[1] / "format_1/study"
    study = Study(shutil.copytree(stored, tmp_path / "study"))
    for other in (each for each in study.sessions.iterdir() if each.name != "sim001"):
        shutil.rmtree(other)
    folder = study.sessions / "sim001"
    lines = (folder / "run-01.jsonl").read_text().splitlines(keepends=True)
    before_tasks = next(n for n, line in enumerate(lines) if "recording_opened" in line)
    (folder / "run-01.jsonl").write_text("".join(lines[:before_tasks]))
    for recording in folder.glob("*.asc"):
        recording.unlink()
    planned = json.loads((folder / "session.json").read_text())["plan"]["trials"]

    both = exported(study, 2).trials

    assert set(both["design_version"]) == {1}
    trials = both.query("participant == 'sim001'")
    assert trials["stimulus"].tolist() == [trial["stimulus"]["id"] for trial in planned]
    assert trials["attribute"].tolist() == [trial["attribute"] for trial in planned]
    assert trials["rating"].notna().all()
    searches = trials.query("task == 'search' and kind != 'attention'")
    assert searches[["cue", "search_rt_ms"]].notna().all(axis=None)
    assert not any(each.stimulus for each in find_session(study, "sim001").finished.values())


@pytest.mark.parametrize(
    ("first", "is_new"),
    [('text="a"', True), ('caption="a"', True), ('text="a", stimulus=true', False)],
)
def test_measuring_more_screens_than_a_release_did_is_another_design(tmp_path, first, is_new):
    steps = f'{{do="show", {first}, seconds=1}}, {{do="show", image="red.png", seconds=1}}'
    study = own_study(tmp_path, steps)
    (session,) = enrolled(study, "P1")
    today = session.header.conditions
    of_release = {name: today[name] for name in ("study.toml", "rig.toml")}

    changes = design_differences(
        conditions_from_plan(of_release, session.header.plan, tmp_path), today
    )

    assert ["stimulus = true" in change for change in changes] == ([True] if is_new else [])
