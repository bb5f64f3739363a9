"""The viewer shows, saves and changes exactly what was chosen."""

import re
from dataclasses import replace
from urllib.parse import quote, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

import analysis
import study as gazelab_study
from analysis.dataset.store import save_dataset
from study.viewer.server import Viewer
from tests.own_study import own_study
from tests.viewer_lab import saved_svg


def figure_of(page):
    page.keyboard.press("s")
    return saved_svg(page)


def use_filter(page, column, test, value):
    page.get_by_label("Filter by").select_option(column)
    page.get_by_label("Test").select_option(test)
    page.get_by_label("Value").fill(value)
    page.get_by_role("button", name="Filter").click()


def excluded(folder):
    trials = analysis.load_dataset(folder).trials.dropna(subset="operator_exclusion")
    return trials[["participant", "trial", "operator_exclusion"]].values.tolist()


@pytest.fixture
def rated(tmp_path):
    """The example with ratings, losses and experts. p01's worst trial is the seventh."""
    data = analysis.example_dataset()
    trials = data.trials.assign(rating=data.trials["participant"].str[-1].astype(int) % 7 + 1)
    is_worst = (trials["participant"] == "p01") & (trials["trial"] == 7)
    trials["data_loss"] = (trials["trial"] / 100).mask(is_worst, 0.3)
    people = data.participants.assign(expert=data.participants["participant"] <= "p02")
    save_dataset(replace(data, trials=trials, participants=people), tmp_path / "rated")
    return tmp_path / "rated"


def test_a_key_that_follows_a_step_at_once_is_meant_for_the_next_trial(view, example):
    page = view(example, "replay?participant=p01&task=viewing&trial=1")
    page.keyboard.type("xdrift\n")
    expect(page.get_by_text("Excluded: drift")).to_be_visible()

    page.evaluate(
        """() => ["ArrowDown", "x"].forEach((key) =>
          document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true })))"""
    )

    expect(page.get_by_role("dialog")).to_contain_text("Exclude p01, viewing trial 2")
    assert excluded(example) == [["p01", 1, "drift"]]


def test_a_stimulus_that_is_unknown_or_has_no_trials_left_says_so(view, example):
    expect(view(example, "stimuli?stimulus=none").get_by_role("alert")).to_have_text(
        "There is no stimulus 'none'."
    )
    page = view(example, "stimuli?stimulus=scene02")
    use_filter(page, "stimulus", "is not", "scene02")
    expect(page.get_by_role("alert")).to_contain_text("Every trial of scene02 is excluded or")


def test_another_tabs_exclusion_leaves_the_heat_map_and_its_figure(view, example):
    page = view(example, f"""stimuli?stimulus=scene01&filter={quote('[["age","≥","0"]]')}""")
    expect(page.locator("figcaption")).to_contain_text("8 trials")
    page.keyboard.press("s")  # The page does not look for changes under a dialog.

    gazelab_study.exclude(example, "p01", "drift")
    figure = saved_svg(page)

    assert "scene01, 7 trials" in figure
    assert "Trials where age ≥ 0, without those excluded" in figure
    expect(page.locator("figcaption")).to_contain_text("7 trials")


@pytest.mark.filterwarnings("ignore::stimuli_tools.GazelabWarning")
def test_panels_without_an_image_or_a_screen_share_one_frame(view, tmp_path):
    rows = [
        (name, "a", x, x / 2) for name, xs in {"p1": (0, 90), "p2": (0, 900)}.items() for x in xs
    ]
    table = pd.DataFrame(rows, columns=["participant", "stimulus", "x_px", "y_px"])
    table.loc[1, "y_px"] = 400
    table.assign(duration_ms=200).to_csv(tmp_path / "fixations.csv", index=False)
    analysis.import_files([tmp_path / "fixations.csv"], tmp_path / "data")

    figure = figure_of(view(tmp_path / "data", "stimuli?by=participant"))

    sizes = re.findall(r'<image[^>]*? width="([\d.]+)" height="([\d.]+)"', figure)
    assert len(sizes) == 6  # For each panel: the backdrop, the map and the colour bar.
    assert sizes[:3] == sizes[3:]


def test_filters_take_values_as_the_page_shows_them(view, rated):
    page = view(rated)
    of_people, of_trials = page.locator("h2").first, page.locator("h2").last
    use_filter(page, "data_loss", "≥", "10%")
    expect(of_trials).to_have_text("25 trials")  # Trials 10 to 12 of 8 people, and p01's worst.
    use_filter(page, "expert", "is", "yes")
    expect(of_trials).to_have_text("7 trials")
    expect(of_people).to_have_text("2 participants")
    expect(page.locator("tbody tr").first.locator("td")).to_contain_text(["p01", "4", "15.8%"])
    use_filter(page, "data_loss", "≥", "much")
    expect(page.locator("#toast")).to_have_text("data_loss takes a number, not 'much'.")


def test_the_overview_and_the_report_judge_one_eye_and_a_figure_has_the_chosen(view, recorded):
    table = analysis.trial_table(analysis.load_dataset(recorded.root))
    limit = round(table["accuracy_deg"].min() + 0.005, 3)
    page = view(recorded.root)
    expect(page.get_by_text("by the eye that the report measures")).to_be_visible()
    use_filter(page, "accuracy_deg", "≤", f"{limit}°")
    expect(page.locator("h2").last).to_have_text(f"{(table['accuracy_deg'] <= limit).sum()} trials")
    expect(page.locator("table").last).to_contain_text(f"{table['accuracy_deg'].min():.2f}°")

    page.locator("table").last.get_by_role("link").first.click()
    for eye in ("left", "right"):
        page.get_by_label("Eye", exact=True).select_option(eye)
        page.evaluate("document.activeElement.blur()")
        assert f"{eye} eye" in figure_of(page)


def test_a_large_overview_gets_its_quality_later(view, rated, monkeypatch):
    monkeypatch.setattr("study.viewer.overview.MOST_AWAITED_TRIALS", 0)

    page = view(rated)

    expect(page.locator("table").last.locator("tbody tr").first).to_contain_text("30.0%")


def test_ratings_are_split_into_low_and_high(view, rated):
    page = view(rated, "stimuli?by=rating")
    page.get_by_label("low and high").check()
    expect(page.locator("figcaption")).to_contain_text(
        ["rating ≤ 3: 4 trials", "rating > 3: 4 trials"]
    )


def test_the_overview_keeps_its_place_and_opens_a_participants_worst_trial(view, rated):
    page = view(rated)
    expect(page.get_by_text("The worst come first")).to_be_visible()
    trials = page.locator(".scroll").last
    row = trials.locator("tbody tr").nth(60)
    row.get_by_role("button", name="Exclude").click()
    top = trials.evaluate("element => element.scrollTop")
    page.keyboard.type("drift\n")
    expect(row).to_contain_text("drift")
    assert trials.evaluate("element => element.scrollTop") == top > 0

    page.keyboard.press("Enter")
    expect(page.get_by_text("Excluded: drift")).to_be_visible()
    page.evaluate("history.back()")
    expect(row.get_by_role("link")).to_be_focused()
    assert trials.evaluate("element => element.scrollTop") == top

    page.locator("table").first.get_by_role("link", name="p01").click()
    expect(page.locator(".split h2")).to_have_text("p01, viewing trial 7")


def test_every_stimulus_is_listed_and_no_name_is_cut_off_on_a_small_screen(view, tmp_path):
    data = analysis.example_dataset()
    names = [f"a_rather_long_name_of_a_photograph_{n:04}.jpg" for n in range(1023)]
    trials = pd.DataFrame({"participant": "p01", "task": "free_viewing", "stimulus": names})
    trials = trials.assign(trial=trials.index + 1)
    tables = {"participants": data.participants[:1], "trials": trials}
    save_dataset(analysis.Dataset.from_tables(data.info, tables), tmp_path / "many")
    is_cut = "all => all.some((each) => each.scrollWidth > each.clientWidth + 1)"

    for where in ("stimuli", "replay"):
        page = view(tmp_path / "many", where)
        page.set_viewport_size({"width": 1024, "height": 700})
        expect(page.locator(".list a")).to_have_count(1023)
        assert not page.locator(".list a, .list a *, h2").evaluate_all(is_cut)


def test_a_tab_says_what_to_do_after_a_restart(browser, example):
    with browser.new_context() as context:
        page = context.new_page()
        with Viewer(example) as viewer:
            page.goto(viewer.address)
            page.wait_for_selector("main[aria-busy=false]")
        with Viewer(example, urlsplit(viewer.address).port):
            expect(page.locator("#lost")).to_contain_text("Open the whole address that")


def test_a_line_and_a_shift_are_corrected_and_undone(view, tmp_path):
    step = '{ do = "show", text = "{word}", wrap_deg = 8, seconds = 3 }'
    text = "The keeper of the light walked down to the shore and counted all of the boats"
    folder = own_study(tmp_path, step, f"word\n{text}\n").root
    gazelab_study.simulate(folder, participants=1)
    gazelab_study.export(folder)

    def second_fixation():
        return analysis.fixation_table(analysis.load_dataset(folder)).iloc[1]

    before = second_fixation()
    page = view(folder, "replay")
    expect(page.get_by_role("button", name="Shift")).to_be_visible()
    page.keyboard.press("d")
    expect(page.get_by_text("Choose a fixation on the text first")).to_be_visible()
    assert not list(folder.glob("sessions/*/corrections/*"))

    page.evaluate("hash => location.hash = hash", f"replay?t={before['start_ms'] + 10}")
    expect(page.get_by_label("Line")).to_contain_text("Line 1, assigned")
    page.keyboard.press("d")
    expect(page.get_by_label("Line")).to_have_value("2")
    assert (second_fixation()["line"], second_fixation()["y_px"]) == (2, before["y_px"])
    assert second_fixation()["aoi"] != before["aoi"]

    page.keyboard.type("m7\n")
    expect(page.get_by_role("button", name="Shifted 7, 0 px")).to_be_visible()
    assert second_fixation()["x_px"] == pytest.approx(before["x_px"] + 7)

    page.keyboard.press("Control+z")
    page.keyboard.press("Control+z")
    expect(page.get_by_label("Line")).to_contain_text("Line 1, assigned")
    assert second_fixation()[["x_px", "aoi"]].equals(before[["x_px", "aoi"]])


def test_the_next_stimulus_keeps_the_chosen_step_and_a_loss_needs_its_percent(view, tmp_path):
    steps = """{ do = "show", name = "cue", text = "{word}", seconds = 0.5 },
        { do = "show", name = "scene", image = "red.png", seconds = 0.5 }"""
    folder = own_study(tmp_path, steps, "word\ncat\ndog\n").root
    gazelab_study.simulate(folder, participants=1)
    gazelab_study.export(folder)
    page = view(folder, "stimuli?step=scene")
    first = page.get_by_role("heading", level=2).inner_text()

    page.keyboard.press("ArrowDown")

    expect(page.get_by_role("heading", level=2)).not_to_have_text(first)
    expect(page.get_by_label("Step")).to_have_value("scene")
    page = view(folder, f"""stimuli?filter={quote('[["data_loss","≥","10"]]')}""")
    expect(page.get_by_text("Write 10% for a percentage.")).to_be_visible()
