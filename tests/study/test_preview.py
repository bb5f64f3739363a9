"""`preview`, and what `check` says of texts. Neither has a display here."""

import base64
import io

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image

from study.folder import Study
from study.rig import Rig
from study.running.preflight import preflight
from study.setup.stimuli import prepare_stimuli
from study.templates import as_toml
from tests.small_study import SCREEN, edit

TOML = """title = "<b>Reading</b>"
[session]
tasks = ["read"]
[questionnaire]
questions = [{ id = "fun", text = "It was fun.", kind = "likert", when = "after" }]
[tasks.read]
list = "read.csv"
steps = [
  { do = "show", text = "{sentence}", keys = ["space"] },
  { do = "choose", text = "{question}", options = ["Yes", "No"] },
]
"""
LIST = "kind,sentence,question\npractice,One two,Easy?\nmain,A cat sat,Cat?\nmain,A dog ran,Dog?\n"


@pytest.fixture
def reading(tmp_path):
    files = {"study.toml": TOML, "rig.toml": as_toml(Rig(screen=SCREEN)), "read.csv": LIST}
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    return Study(tmp_path)


def page_of(study):
    return BeautifulSoup((study.root / "preview/index.html").read_text("utf-8"), "html.parser")


def finding(study, name):
    return next(check for check in preflight(Study(study.root), "mock") if check.name == name)


def test_a_trial_of_each_kind_is_drawn_with_its_words_in_their_areas(reading, gazelab):
    prepare_stimuli(reading)

    assert gazelab("preview", reading.root).status == 0

    page = page_of(reading)
    assert page.h1.text == "<b>Reading</b>"
    assert [title.text for title in page("h3")] == [
        "Practice trial: read.csv, line 2",
        "Main trial: read.csv, line 3",
    ]
    said = " ".join(image["alt"] for image in page("img"))
    assert all(text in said for text in ("Do you agree", "Cat?", "It was fun.", "Thank you!"))
    assert "priva" not in (said + page.text).lower()
    figure = page.find("img", alt="A cat sat").parent
    pixels = Image.open(io.BytesIO(base64.b64decode(figure.img["src"].partition(",")[2])))
    ink = np.asarray(pixels.convert("L")) < 120
    for word in ("1 A", "2 cat", "3 sat"):
        box = figure.find("title", string=word).parent
        x, y, width, height = (round(float(box[key])) for key in ("x", "y", "width", "height"))
        assert ink[y : y + height, x : x + width].any()
        ink[y : y + height, x : x + width] = False
    assert not ink.any()


def test_without_stimuli_the_texts_are_drawn_and_their_faults_marked(reading, gazelab):
    edit(reading.root / "study.toml", "It was fun.", "It was \U000f0000.")

    outcome = gazelab("preview", reading.root)

    assert outcome.status == 0
    assert "Run `gazelab stimuli`" in outcome.err
    assert "question 'fun': No installed font has" in outcome.err
    assert len(page_of(reading).select("figure .problem")) == 1


def test_check_names_the_row_whose_text_does_not_fit(reading):
    prepare_stimuli(reading)
    assert finding(reading, "lists").passed

    edit(reading.root / "read.csv", "Dog?", "WAS IT A DOG? " * 140)
    edit(reading.root / "read.csv", "Cat?", "Cat\U000f0000")

    check = finding(reading, "lists")
    assert not check.passed
    assert "line 3: No installed font" in check.finding
    assert "line 4: The text 'WAS IT A DOG?" in check.finding


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"very safe"', f'"{"quite safe " * 12}"', "more): The text 'quite"),
        ('"Casual"', '"\U000f0000"', "panel.casual: No installed font"),
    ],
)
def test_check_reads_gaze3ps_own_texts_too(study, old, new, expected):
    edit(study.root / "study.toml", old, new)

    assert expected in finding(study, "lists").finding + finding(study, "texts").finding
