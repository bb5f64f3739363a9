"""Screens of items, several measured steps and pages, with keys and gaze whose times are known."""

# ruff: noqa: E501 - a case reads best on one line

from collections import Counter
from itertools import groupby

import numpy as np
import pytest

from protocols.display.pages import Pages
from protocols.display.painter import paint
from protocols.planning.lists import read_lists
from protocols.planning.ordering import order_rows
from protocols.planning.planned import Row
from protocols.steps.gaze import regions_of
from protocols.steps.show import Show
from protocols.steps.waits import Blank
from protocols.tasks.settings import ListTask
from stimuli_tools.common.errors import InputError
from stimuli_tools.drawn import read_markup
from study.running.list_checks import check_lists
from study.running.planning import load_planner, sample_plans, trial_scenes
from study.running.simulation import simulate_cohort
from study.sessions.inventory import find_session
from study.setup.stimuli import prepare_stimuli
from tests.own_study import enrolled, own_study, run_trial, write_study
from tests.small_study import SCREEN

PLACES = "positions_px=[[300, 384], [700, 384]]"
PAIR = "target,rhyme\nred.png,blue.png\n"
WORDS = [f"w{number}" for number in range(1, 401)]
LONG = " ".join(WORDS).replace("w3 ", "<a>w3 ").replace("w5 ", "w5</a> ")


def finished(session):
    (trial,) = session.finished.values()
    return trial


def placed(study, participant="P1"):
    """The items of each trial's first screen, by name."""
    trials = enrolled(study, participant)[0].header.plan.trials
    return [{each.name: each for each in trial.stimulus.placements} for trial in trials]


def test_a_name_follows_its_picture_through_a_shuffle_and_so_does_its_price(tmp_path):
    steps = f"""{{do="show", seconds=1, shuffle=true, {PLACES}, items=[
        {{name="a", image="red.png", category="toy"}}, {{image="{{rhyme}}"}},
        {{name="price", text="€2", follows="a", position_deg=[0, 3]}},
        {{name="mark", shape="cross", position_px=[512, 100], shuffle=false}}]}}"""

    screens = placed(own_study(tmp_path, steps, PAIR, task="repeats = 20"))

    assert {screen["a"].rect.centre_px[0] for screen in screens} == {300, 700}
    for screen in screens:
        assert (screen["a"].image, screen["a"].category) == ("red.png", "toy")
        assert screen["rhyme"].rect.centre_px[0] == 1000 - screen["a"].rect.centre_px[0]
        # 1792 px x tan 3° = 93.9 px.
        expected_px = screen["a"].rect.centre_px[0], 384 + 93.9
        assert screen["price"].rect.centre_px == pytest.approx(expected_px, abs=1)
        assert screen["mark"].rect.centre_px == pytest.approx((512, 100), abs=0.5)


@pytest.mark.parametrize(
    ("options", "response"),
    [
        ('images=["{target}", "{rhyme}"], correct="target"', "target"),
        ('images=["{target}", "{rhyme}"], correct="{target}"', "red.png"),
        ('items=[{image="{target}"}, {image="{rhyme}"}], correct="target"', "target"),
        ('items=[{name="it", image="{target}"}, {image="{rhyme}"}], target="it"', "it"),
    ],
)
def test_a_click_on_the_target_is_right_wherever_it_lies(tmp_path, options, response):
    study = own_study(
        tmp_path, f'{{do="show", click=true, shuffle=true, {PLACES}, {options}}}', PAIR
    )
    sides = set()
    for number in range(5):
        (session,) = enrolled(study, f"P{number}")
        placements = session.header.plan.trials[0].stimulus.placements
        (at_px,) = [each.rect.centre_px for each in placements if each.image == "red.png"]
        sides.add(at_px)

        values, *_ = run_trial(study, {"stimulus": {400: ("click", *at_px)}}, session)

        assert (values["response"], values["correct"]) == (response, True)
    assert len(sides) == 2


def test_a_click_on_a_price_chooses_its_product(tmp_path):
    steps = f"""{{do="show", click=true, {PLACES}, items=[{{image="{{target}}"}}, {{image="{{rhyme}}"}},
        {{name="price", text="€2", follows="rhyme", position_deg=[0, 3]}}]}}"""

    values, *_ = run_trial(
        own_study(tmp_path, steps, PAIR), {"stimulus": {400: ("click", 700, 478)}}
    )

    assert (values["response"], values["clicked_image"]) == ("rhyme", "blue.png")


@pytest.mark.parametrize(
    ("others", "at_px", "response"),
    [
        ('{name="price", text="€1", follows="target", position_deg=[0, 3]}, {name="price", text="€2", follows="rhyme", position_deg=[0, 3]}', (300, 478), "target"),
        ('{shape="frame", size_px=100, follows="target"}, {shape="frame", size_px=100, follows="rhyme"}', (345, 384), "target"),
        ('{shape="disc", position_px=[500, 100]}, {text="new", follows="rhyme", position_deg=[0, 3]}', (500, 100), "disc"),
        ('{text="a", follows="target", position_deg=[0, 3]}, {text="b", when="no", follows="rhyme"}', (300, 478), "target"),
        ('{shape="frame", size_px=100, position_px=[300, 384]}', (300, 384), "target"),
    ],
    ids=["one name", "no names", "no follower", "one left out", "in a frame"],
)  # fmt: skip
def test_a_click_chooses_the_item_that_it_is_meant_for(tmp_path, others, at_px, response):
    items = '{image="{target}"}, {image="{rhyme}"}, ' + others
    steps = f'{{do="show", click=true, correct="target", {PLACES}, items=[{items}]}}'

    values, *_ = run_trial(own_study(tmp_path, steps, PAIR), {"stimulus": {400: ("click", *at_px)}})

    assert (values["response"], values["correct"]) == (response, response == "target")


@pytest.mark.parametrize(
    ("item", "correct", "response", "rt_ms"),
    [
        ('{shape="cross"}', "target", "target", 800),
        ('{shape="cross"}', "cross", "cross", 400),
        ('{shape="cross", clickable=true}', "target", "cross", 400),
        ('{text="Which?", clickable=false}', "target", "target", 800),
        ('{shape="disc", size_px=200, clickable=false}, {shape="cross", position_px=[300, 384]}', "target", "target", 800),
        ('{name="hint", text="a", position_deg=[0, -3], clickable=false}, {shape="disc", follows="hint", position_deg=[0, 3]}', "target", "target", 800),
    ],
)  # fmt: skip
def test_a_click_on_a_fixation_cross_or_a_prompt_is_no_answer(
    tmp_path, item, correct, response, rt_ms
):
    items = '{image="{target}", position_px=[300, 384]}, ' + item
    study = own_study(
        tmp_path, f'{{do="show", click=true, correct="{correct}", items=[{items}]}}', PAIR
    )

    values, *_ = run_trial(
        study, {"stimulus": {400: ("click", 512, 384), 800: ("click", 300, 384)}}
    )

    assert values["response"] == response
    assert values["response_rt_ms"] == pytest.approx(rt_ms, abs=2)


def test_a_cross_that_is_alone_is_a_button(tmp_path):
    study = own_study(tmp_path, '{do="show", click=true, items=[{shape="cross"}]}')

    values, *_ = run_trial(study, {"stimulus": {400: ("click", 512, 384)}})

    assert values["response"] == "cross"


def test_the_observer_clicks_only_what_is_clickable(tmp_path):
    steps = """{do="show", click=true, seconds=5, items=[{shape="cross"}, {image="red.png", position_px=[300, 384]},
        {text="Which?", position_px=[512, 100], clickable=false}]}"""
    study = own_study(tmp_path, steps, task="repeats = 6")

    simulate_cohort(study, 1)

    trials = find_session(study, "sim001").finished.values()
    assert [trial.values["clicked_image"] for trial in trials] == ["red.png"] * 6


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ('{do="show", click=true, items=[{text="a", clickable=false}]}', "no item is clickable"),
        ('{do="blank", seconds=0, trigger=5}', "lose its trigger"),
        ('{do="blank", seconds="{gap}", marks={late=0}}', "lose its trigger"),
        ('{do="blank", seconds={from=0, to=1}, trigger=5}', "lose its trigger"),
    ],
)
def test_a_step_that_would_hang_or_lose_its_trigger_is_refused(tmp_path, step, cause):
    with pytest.raises(InputError, match=cause):
        enrolled(
            own_study(tmp_path, step + ', {do="show", text="a", seconds=1}', "gap\n0.5\n0\n"), "P1"
        )


@pytest.mark.parametrize(
    ("key", "changed", "default"),
    [
        ("bold", True, False),
        ("align", "left", "centre"),
        ("line_spacing", 3, 2),
        ("mute", True, False),
    ],
)
def test_an_item_goes_back_to_a_default_also_in_a_stored_plan(key, changed, default):
    items = [{"text": "a", key: default}, {"text": "b"}]
    step = Show(do="show", seconds=1, items=items, **{key: changed})

    for each in (step, Show.model_validate_json(step.model_dump_json())):
        assert [getattr(item, key) for item in each.all_items] == [default, changed]
    assert Show(do="show", seconds=1, items=items).model_dump()["items"][0] == {"text": "a"}


def test_a_balanced_target_takes_each_place_within_and_across_participants(tmp_path):
    steps = '{do="show", seconds=1, images=["{target}", "{rhyme}", "lime.png"], grid=[1, 3], target="target", shuffle="balanced"}'
    study = own_study(tmp_path, steps, PAIR + "red.png,blue.png\n" * 5)

    places = [[screen["target"].rect for screen in placed(study, f"P{n}")] for n in range(3)]

    assert all(list(Counter(own).values()) == [2, 2, 2] for own in places)
    assert all(len(set(of_row)) == 3 for of_row in zip(*places, strict=True))


def test_a_text_on_a_picture_leaves_the_picture_visible(tmp_path):
    steps = '{do="show", seconds=1, items=[{image="red.png", size_px=400}, {text="I I", size_px=60, colour="blue"}]}'
    study = own_study(tmp_path, steps)

    _, [(_, scene)], _ = run_trial(study, {})

    pixels = paint(scene, Pages(SCREEN, study.settings.appearance)).crop((470, 350, 554, 420))
    assert pixels.getpixel((42, 35)) == (255, 0, 0)
    assert (np.asarray(pixels) == (0, 0, 255)).all(axis=2).sum() > 200


@pytest.mark.parametrize(
    ("angle_deg", "tip"), [(0, (1, 0)), (90, (0, 1)), (180, (-1, 0)), (-90, (0, -1))]
)
def test_an_arrow_points_where_its_angle_says(tmp_path, angle_deg, tip):
    steps = '{do="show", seconds=1, items=[{shape="Arrow", size_px=200, angle_deg="{angle}"}]}'
    study = own_study(tmp_path, steps, f"angle\n{angle_deg}\n")

    _, [(_, scene)], _ = run_trial(study, {})

    ys, xs = np.nonzero(
        np.asarray(paint(scene, Pages(SCREEN, study.settings.appearance)))[..., 0] < 100
    )
    # The head has 5000 px of ink, and the shaft 3000.
    sides = np.sign(xs - 511.5).mean(), np.sign(ys - 383.5).mean()
    assert sides == pytest.approx(0.25 * np.array(tip), abs=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ('images=["{target}", "{rhyme}"], names=["target", "rhyme"], shuffle=true', "'target' is meant for a picture.*items = "),
        ('images=["{target}", "{rhyme}"], names=["A", "Rhyme"], shuffle=true', "'Rhyme' is meant for a picture"),
        ('images=["red.png", "blue.png"], names=["red", "blue"], shuffle=true', "'red' is meant for a picture"),
        ('images=["{target}", "{rhyme}"], names=["x", "good"], shuffle=true, click=true, correct="good"', "'good' is meant"),
        ('images="red.png|blue.png", names=["{target}", "{rhyme}"], shuffle=true', "names from the list.*items = "),
        ('items=[{name="far", shape="disc", position_deg=[17, 0]}]', "the item 'far' .* does not fit on the screen"),
        ('items=[{text="edge", position_px=[5, 384]}]', "the text .* does not fit on the screen"),
        ('shuffle=true, positions_px=[[300, 300], [700, 740]], items=[{name="a", image="red.png"}, {image="blue.png"}, {name="p", text="x", follows="a", position_deg=[0, 3]}]', "the item 'p' .* does not fit"),
        ('items=[{shape="blob"}]', "item 1: shape"),
        ('items=[{shape="disc", color="red"}]', "item 1: unknown key 'color'. Did you mean 'colour'"),
        ('items=[{shape="disc", colour="{rhyme}"}]', "line 2: .*'blue.png' is no colour"),
        ('items=[{shape="disc", text="a"}]', "item 1: it has both text and shape"),
        ('items=[{name="a"}]', "item 1: it shows nothing"),
        ('items=["red.png"]', "write items as"),
        ('items=[{text="a", follows="b"}]', "follows 'b'"),
        ('text="a</b> c"', "line 2: its text has </b>, and no <b>"),
        ('text="a <page> c"', "only keys or a click can turn a page"),
        ('text="a", back="left"', "`back` needs keys or click"),
    ],
    ids=lambda value: value[-24:],
)  # fmt: skip
def test_a_fault_of_an_item_is_named(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        prepare_stimuli(write_study(tmp_path, f'{{do="show", seconds=1, {options}}}', PAIR))


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ('items=[{image="{target}", position_px=[300, 384]}, {image="{rhyme}", position_px=[359, 384]}]', "line 2, the items 'target' and 'rhyme' overlap"),
        ('items=[{image="{target}", position_px=[300, 384]}, {image="{rhyme}", position_px=[360, 384]}]', None),
        ('items=[{shape="frame", size_deg=3}, {shape="disc"}]', None),
        ('items=[{shape="rectangle", size_deg=3}, {shape="disc"}]', "'rectangle' and 'disc' overlap"),
        ('images="red.png|blue.png", names=["cohort", "filler"], shuffle=true', "'cohort' may be meant for a picture"),
        ('images="red.png|blue.png", names=["top left", "B2"], shuffle=true', None),
        ('text="The <critical>old man"', "will read <critical>"),
    ('text="a <x>b<page>c</x>", keys=["f"]', "the region 'x' runs over a page's end"),
    ],
    ids=lambda value: str(value)[-24:],
)  # fmt: skip
def test_check_notes_what_may_be_a_mistake(tmp_path, options, note):
    found = check_lists(own_study(tmp_path, f'{{do="show", seconds=1, {options}}}', PAIR))

    assert note in found if note else "Note" not in found


def test_each_step_is_a_phase_with_its_onset_and_duration(tmp_path):
    steps = """{do="show", caption="Ready", seconds=0.1}, {do="show", name="one", text="1", seconds=0.3},
        {do="blank", name="gap", seconds=0.2}, {do="show", name="two", items=[{shape="disc"}], keys=["f"]},
        {do="choose", name="q1", text="?", options=["a", "b"], correct="a"},
        {do="choose", name="q2", text="?", options=["a", "b"], correct="a"}"""
    script = {"two": {450: "f"}, "q1": {400: "1"}, "q2": {700: "2"}}

    values, _, session = run_trial(own_study(tmp_path, steps), script)

    assert [
        (p.phase, p.step, p.is_measured, p.onset_ms, p.duration_ms)
        for p in finished(session).phases
    ][:4] == [
        ("show", "show", False, -100, 100),
        ("stimulus", "one", True, 0, 300),
        ("gap", "gap", False, 300, 200),
        ("two", "two", True, 500, 450),
    ]
    assert {
        name: value for name, value in values.items() if name.endswith(("duration_ms", "correct"))
    } == {
        "one_duration_ms": 300,
        "gap_duration_ms": 200,
        "two_duration_ms": 450,
        "stimulus_duration_ms": 750,
        "q1_correct": True,
        "q2_correct": False,
        "correct": False,
    }


@pytest.mark.parametrize(
    ("steps", "cells", "kept"),
    [
        ('{do="show", text="{d}!", seconds=1, when="{d}"}', ["0", "1", ""], [True, True, False]),
        ('{do="show", image="{d}.png", seconds=1}, {do="blank", seconds=1, when="{d}"}', ["0", "1"], [True, True]),
        ('{do="blank", seconds=1, when="{d}"}', ["0", "7", "NA"], [True, True, False]),
        ('{do="blank", seconds=1, when="{d}"}', ["0", "1", "0"], [False, True, False]),
        ('{do="show", text="x", seconds="{d}", when="{d}"}', ["0", "0.5", "2"], [False, True, True]),
    ],
)  # fmt: skip
def test_when_takes_0_for_no_only_where_it_is_no_digit(tmp_path, steps, cells, kept):
    script = '{do="show", text="a", seconds=1}, ' + steps
    study = write_study(tmp_path, script, "n,d\n" + "".join(f"1,{cell}\n" for cell in cells))

    rows = read_lists(study.settings, tmp_path)["look"]

    assert [len(row.steps) == script.count("do=") for row in rows] == kept


def test_a_range_gives_each_whole_number_of_frames_within_it_alike():
    step, rng = Blank(do="blank", seconds={"from": 0.79, "to": 0.85}), np.random.default_rng(0)

    frames = Counter(round(60 * step.draw_seconds(rng, 60), 6) for _ in range(2000))

    assert sorted(frames) == [48, 49, 50, 51]
    assert min(frames.values()) > 440


def test_a_range_is_drawn_by_the_seed_for_each_step_and_participant(tmp_path):
    gaps = ", ".join(
        f'{{do="blank", name="{name}", seconds={{from="{{least}}", to=3}}}}' for name in "ab"
    )
    drawn = []
    for folder, participant in (("x", "P1"), ("y", "P1"), ("z", "P2")):
        study = own_study(
            tmp_path / folder, gaps + ', {do="show", text="a", seconds=0.1}', 'least\n"0,5"\n'
        )
        values, *_ = run_trial(study, {}, enrolled(study, participant)[0])
        drawn.append((values["a_duration_ms"], values["b_duration_ms"]))

    assert drawn[0] == drawn[1] != drawn[2]
    assert len(set(drawn[0])) == 2
    assert all(
        500 <= ms <= 3001 and ms * 0.06 == pytest.approx(round(ms * 0.06), abs=0.07)
        for ms in drawn[2]
    )


@pytest.mark.parametrize("seconds", ["{from=2, to=1}", "{from=1}", "{min=1, max=2}"])
def test_a_range_needs_both_ends_in_order(tmp_path, seconds):
    with pytest.raises(InputError, match="range"):
        _ = write_study(tmp_path, f'{{do="show", text="a", seconds={seconds}}}').settings


def test_rows_that_are_kept_together_stay_in_their_order():
    stories = ["a", "b", "a", "c", None, "b", "a", None]
    rows = [Row(str(n), "main", {"Story": story}) for n, story in enumerate(stories)]
    rows += [Row("8", "attention", {"Story": None}), Row("9", "attention", {"Story": "b"})]
    task = ListTask(list="x", shuffle=True, keep_together="story")

    orders = {
        "".join(r.origin for r in order_rows(rows, task, np.random.default_rng(n)))
        for n in range(40)
    }

    assert len(orders) > 30
    assert all(
        sorted(order) == list("0123456789") and "026" in order and "159" in order
        for order in orders
    )


def test_max_run_counts_groups_where_rows_are_kept_together():
    rows = [Row("", "main", {"story": n // 3, "mood": n // 3 % 2}) for n in range(18)]
    task = ListTask(list="x", shuffle=True, keep_together="story", max_run={"mood": 1})

    order = order_rows(rows, task, np.random.default_rng(0))

    assert [len(list(run)) for _, run in groupby(row.columns["mood"] for row in order)] == [3] * 6


def pages_of(study):
    planner = load_planner(study)
    return trial_scenes(study, planner.catalogue, next(sample_plans(planner)).trials[0])


def test_a_long_text_runs_over_pages_with_its_words_numbered_on(tmp_path):
    study = own_study(tmp_path, '{do="show", text="{t}", keys=["space"]}', f"t\n{LONG}\n")

    pages = pages_of(study)

    words = [
        r.area for page in pages for r in regions_of(page.stimulus, page.pictures) if r.is_word
    ]
    assert len(pages) >= 3
    assert [word.name for word in words] == [f"{n} {word}" for n, word in enumerate(WORDS, start=1)]
    assert [word.name for word in words if word.region == "a"] == ["3 w3", "4 w4", "5 w5"]
    calibrated = SCREEN.central_area(0.63, 0.88)
    assert all(calibrated.contains(word.x_px + 1, word.y_px + word.height_px / 2) for word in words)


def test_regions_may_nest_and_cross_a_page_break(tmp_path):
    text = "a <x>b <y>c</y><page>d</x> press <space>"
    pages = pages_of(own_study(tmp_path, f'{{do="show", text="{text}", click=true}}'))

    regions = [regions_of(page.stimulus, page.pictures) for page in pages]

    assert [[(r.area.name, r.area.region) for r in own if r.is_word] for own in regions] == [
        [("1 a", None), ("2 b", "x"), ("3 c", "x|y")],
        [("4 d", "x"), ("5 press", None), ("6 <space>", None)],
    ]
    assert read_markup("1 < 2 > 0") == ("1 < 2 > 0", [])


def test_a_region_can_be_a_boundary(tmp_path):
    steps = '{do="show", text="aaaa <x>bbbb cccc</x>", boundary="x", size_px=30}'

    values, *_ = run_trial(
        own_study(tmp_path, steps), {"stimulus": {0: (420, 384), 300: (490, 384)}}
    )

    assert (values["response"], values["timed_out"]) == ("boundary", False)


@pytest.mark.parametrize(
    ("back", "steps", "rt_ms"),
    [
        (', back="left"', ["tale", "tale_page2", "tale", "tale_page2", "tale_page3"], 4000),
        ("", ["tale", "tale_page2", "tale_page3"], 3000),
    ],
)
def test_keys_turn_pages_and_answer_on_the_last(tmp_path, back, steps, rt_ms):
    show = f'{{do="show", name="tale", text="a<page>b<page>c", keys=["space"], trigger=5{back}}}'
    # The press at 1100 ms is the second of a double press.
    presses = {500: "left", 1000: " ", 1100: " ", 1500: "left", 2000: " ", 3000: " ", 4000: " "}

    values, _, session = run_trial(own_study(tmp_path, show), {"tale": presses})

    phases = finished(session).phases
    assert [phase.step for phase in phases] == steps
    assert len({phase.phase for phase in phases}) == len(steps)
    assert len({phase.stimulus for phase in phases}) == 3
    assert values["response_rt_ms"] == values["tale_duration_ms"] == rt_ms
    assert next(session.folder.glob("*.asc")).read_text().count("TRIGGER 5") == 1


@pytest.mark.parametrize(("click_px", "is_told"), [((300, 384), False), ((700, 384), True)])
def test_a_rating_says_why_it_shows_the_target_after_a_wrong_click(tmp_path, click_px, is_told):
    steps = f"""{{do="show", images="red.png|blue.png", target="red.png", click=true, {PLACES}}},
        {{do="rate", text="Nice?", with_image=true, note_if_wrong="It was this one."}}"""
    script = {"stimulus": {400: ("click", *click_px)}, "rating": {600: "3"}}

    _, scenes, _ = run_trial(own_study(tmp_path, steps), script)

    texts = [getattr(shape, "text", "") for shape in scenes[-1][1].shapes]
    assert ("It was this one." in texts) == is_told


@pytest.mark.parametrize(
    ("question", "answer"), [('do="rate"', 2), ('do="choose", options=["red", "blue"]', "blue")]
)
def test_a_question_can_keep_the_screen_up(tmp_path, question, answer):
    steps = f"""{{do="show", images="red.png|blue.png", seconds=1, {PLACES}}},
        {{{question}, name="asked", text="Which?", with_screen=true}}"""

    values, scenes, _ = run_trial(own_study(tmp_path, steps), {"asked": {600: "2"}})

    shown, asked = (scene for _, scene in scenes[-2:])
    assert asked.shapes[:2] == shown.shapes
    assert min(button.rect.y_px for button in asked.buttons) > 0.7 * 768
    assert values["asked"] == answer


def test_an_item_with_empty_cells_or_a_no_is_left_out(tmp_path):
    steps = """{do="show", seconds=1, items=[{shape="cross", name="dot"},
        {image="{file}", position_deg=["{x}", 0]}, {text="€{price}", when="{price}", position_deg=[0, 4]}]}"""

    screens = placed(own_study(tmp_path, steps, "n,file,x,price\n1,red.png,5,0\n2,,,\n"))

    assert [sorted(screen) for screen in screens] == [["dot", "file", "price"], ["dot"]]


@pytest.mark.parametrize(
    "options",
    [
        'items=[{name="kept", image="red.png"}, {shape="disc", when="{probe}"}]',
        'items=[{name="kept", image="red.png"}, {text="{probe}"}]',
        'size_deg=2, items=[{name="kept", text="+"}, {shape="disc", position_deg=[5, 0], when="{probe}"}]',
        'size_deg=2, items=[{name="kept", text="+"}, {image="red.png", position_deg=[5, 0], when="{probe}"}]',
    ],
    ids=["place by shape", "place by text", "size by shape", "size by image"],
)  # fmt: skip
def test_an_item_that_is_left_out_changes_no_other(tmp_path, options):
    study = own_study(tmp_path, f'{{do="show", seconds=1, {options}}}', "n,probe\n1,yes\n2,\n")

    with_it, without = placed(study)

    assert (len(with_it), len(without)) == (2, 1)
    assert without["kept"].rect == with_it["kept"].rect


def test_several_images_fill_a_grid_around_a_cross(tmp_path):
    steps = '{do="show", seconds=1, items=[{image="{target}"}, {shape="cross", name="mark"}, {image="{rhyme}"}]}'

    (screen,) = placed(own_study(tmp_path, steps, PAIR))

    left, middle, right = (screen[name].rect.centre_px[0] for name in ("target", "mark", "rhyme"))
    assert left < 400
    assert (middle, (left + right) / 2) == pytest.approx((512, 512), abs=1)


def test_the_observer_chooses_a_picture_whose_price_has_the_same_name(tmp_path):
    steps = f"""{{do="show", click=true, {PLACES}, items=[{{name="a", image="red.png"}},
        {{name="a", text="€2", follows="a", position_deg=[0, 3]}}]}}"""
    study = own_study(tmp_path, steps)

    simulate_cohort(study, 1)

    assert finished(find_session(study, "sim001")).values["clicked_image"] == "red.png"


def test_a_shape_without_a_name_answers_to_its_kind(tmp_path):
    steps = '{do="show", until_gaze="disc", items=[{shape="cross"}, {shape="disc", position_px=[700, 384]}]}'

    values, *_ = run_trial(own_study(tmp_path, steps), {"stimulus": {200: (700, 384)}})

    assert (values["response"], values["response_rt_ms"]) == ("disc", 200)


def test_texts_without_names_are_told_apart_by_their_words(tmp_path):
    steps = f'{{do="show", click=true, {PLACES}, items=[{{text="Take it"}}, {{text="Leave it"}}]}}'

    values, *_ = run_trial(own_study(tmp_path, steps), {"stimulus": {400: ("click", 700, 384)}})

    assert values["response"] == "Leave it"


def test_a_follower_that_is_written_first_lies_beneath_its_leader_in_any_shuffle(tmp_path):
    steps = f"""{{do="show", seconds=1, shuffle=true, {PLACES}, items=[{{image="{{rhyme}}"}},
        {{name="mat", shape="rectangle", follows="a"}}, {{name="a", image="red.png"}},
        {{name="tag", text="x", follows="a"}}, {{name="veil", shape="cross", position_px=[9, 9], size_px=8, shuffle=false}}]}}"""

    orders = {
        tuple(screen) for screen in placed(own_study(tmp_path, steps, PAIR, task="repeats = 12"))
    }

    assert orders == {("rhyme", "mat", "a", "tag", "veil"), ("mat", "a", "rhyme", "tag", "veil")}


def test_the_image_of_the_column_target_is_the_target(tmp_path):
    (screen,) = placed(
        own_study(tmp_path, '{do="show", seconds=1, images=["{rhyme}", "{target}"]}', PAIR)
    )

    assert {name: each.is_target for name, each in screen.items()} == {
        "rhyme": False,
        "target": True,
    }


def test_a_search_without_its_target_has_only_distractors(tmp_path):
    steps, rows = (
        '{do="show", seconds=1, images="{all}", target="{it}"}',
        "all,it\nred.png|blue.png,\nred.png|blue.png,red.png\n",
    )

    plan = enrolled(own_study(tmp_path, steps, rows), "P1")[0].header.plan

    names = [trial.stimulus.area_names(plan.pictures) for trial in plan.trials]
    assert names == [["distractor", "distractor"], ["target", "distractor"]]
