"""Each job of the viewer, as a user does it in Chromium and in Firefox."""

import subprocess
import sys
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.spatial.distance import cdist

import analysis
import study as gazelab_study
from analysis.dataset.store import save_dataset
from study.exporting import export_study
from study.sessions.inventory import session_of
from tests.viewer_lab import saved_svg

PIXELS = """(canvas, colour) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const found = [];
  for (let n = 0; n < data.length; n += 4) {
    if (colour.every((value, channel) => data[n + channel] === value)) {
      found.push([n / 4 % canvas.width, Math.floor(n / 4 / canvas.width)]);
    }
  }
  return [canvas.width, canvas.height, found];
}"""
BLUE, ORANGE = [0, 0x72, 0xB2], [0xD5, 0x5E, 0]


def test_gaze_is_replayed_where_it_was_and_keys_step_through_trials(view, browser, recorded):
    data = analysis.load_dataset(recorded.root)
    fixations = data.fixations.query(
        "participant == 'sim001' and task == 'search' and trial == 2 and phase == 'stimulus' "
        "and eye == 'right'",
        engine="python",
    )
    longest = fixations.loc[fixations["duration_ms"].idxmax()]
    time_ms = round(longest["start_ms"] + longest["duration_ms"] - 20)
    where = f"replay?participant=sim001&task=search&trial=2&eye=right&t={time_ms}"
    page = view(recorded.root, where)
    page.keyboard.press("z")
    width, height, blue = page.locator(".stage canvas").evaluate(PIXELS, BLUE)
    zoom = height / 768
    disc = blue[np.argmax((cdist(blue, blue) < 5).sum(axis=1))]  # A thin trail leads up to it.
    seen_px = (np.array(disc) - [(width - 1024 * zoom) / 2, 0]) / zoom
    assert seen_px == pytest.approx(longest[["x_px", "y_px"]].to_numpy(float), abs=12)

    page.keyboard.press("Space")
    expect(page.locator(".clock")).not_to_have_text(f"{time_ms} ms")
    page.keyboard.press("ArrowDown")
    expect(page.locator("h2")).to_have_text("sim001, search trial 3")
    page.get_by_label("Filter by").select_option("kind")
    page.get_by_label("Value").fill("attention")
    page.keyboard.press("Enter")
    expect(page.get_by_text("of 4 trials")).to_be_visible()
    page.keyboard.press("s")
    if browser.browser_type.name == "firefox":
        assert "(simulated data)" in saved_svg(page)
        return
    with page.expect_download() as download:
        page.get_by_role("button", name="SVG").click()
    assert "(simulated data)" in download.value.path().read_text(encoding="utf-8")


def test_the_worst_trial_comes_first_and_once_excluded_leaves_the_next_report(view, recorded):
    trials = analysis.trial_table(analysis.load_dataset(recorded.root)).query("kind == 'main'")
    limits = recorded.settings.analysis.exclusion
    shares = np.maximum(
        trials["accuracy_deg"] / limits.max_error_deg,
        trials["eye_data_loss"] / limits.max_trial_data_loss,
    )
    ranked = trials.assign(share=shares).sort_values(["share", "eye_data_loss"], ascending=False)
    worst = ranked.index[0]
    page = view(recorded.root, "overview?filter=" + quote('[["kind","is","main"]]'))
    first = page.locator("table").nth(1).locator("tbody tr").first
    expect(first).to_contain_text(f"{100 * trials['eye_data_loss'][worst]:.1f}%")
    expect(first).to_contain_text(trials["stimulus"][worst])
    first.click()
    expect(page.locator(".clock")).to_be_visible()
    page.keyboard.press("x")
    page.keyboard.type("sneezed\n")
    expect(page.get_by_text("Excluded: sneezed")).to_be_visible()
    outcome = gazelab_study.analyze(recorded.root, only="quality")
    assert "keeps 7 of 8 main trials" in outcome.summary[0]
    assert export_study(recorded).dataset.trials["operator_exclusion"][worst] == "sneezed"


def test_users_text_stays_text_and_what_is_missing_is_said(view, tmp_path):
    name, data = "=<img src=x>&#,é", analysis.example_dataset()
    tables = {key: table.replace(["p01", "disc"], name) for key, table in data.tables.items()}
    save_dataset(replace(data, **tables), tmp_path / "d")
    page = view(tmp_path / "d")
    expect(page.get_by_text("no validations and no samples")).to_be_visible()
    page.get_by_role("link", name=name).first.click()
    expect(page.locator(".split h2")).to_have_text(f"{name}, viewing trial 1")
    expect(page.locator(".legend")).to_contain_text("scene01 is missing. There are no samples")
    page.keyboard.press("x")
    page.get_by_role("button", name="drift").click()
    expect(page.get_by_text("Excluded: drift")).to_be_visible()
    page.get_by_role("link", name="scene01").click()
    page.get_by_label("Split by").select_option("condition")
    expect(page.locator("figcaption")).to_contain_text("condition plain: 7 trials")
    page.get_by_label("Split by").select_option("participant")
    expect(page.locator("figure")).to_have_count(7)
    page.keyboard.press("Escape")
    page.keyboard.press("4")
    expect(page.locator(".board")).to_contain_text(name)
    expect(page.locator("img")).to_have_count(0)


def start_session(study, participant):
    command = [sys.executable, "-m", "tests.viewer_lab", study.root, participant]
    return subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0)


def test_a_running_session_appears_and_a_killed_one_shows_as_interrupted(view, study):
    page = view(study.root, "session")
    expect(page.get_by_text("No session yet")).to_be_visible()
    state, caption = page.locator(".live .badge"), page.locator(".now figcaption")
    with start_session(study, "P01") as session:
        try:
            session.stdin.write(b"\n" * 3)
            expect(caption).to_contain_text("trial 3, stimulus")
            expect(state).to_have_text("running")
            menu = page.get_by_label("Session", exact=True).element_handle()
            expect(page.locator(".tile").first).to_contain_text("2 of 8")
            for _ in range(30):  # Gaze shows only while new samples come.
                session.stdin.write(b"\n")
                page.wait_for_timeout(400)
                if right_eye := page.locator(".now canvas").evaluate(PIXELS, ORANGE)[2]:
                    break
            assert right_eye
            expect(page.get_by_text("not transferred")).to_have_count(0)
        finally:
            session.kill()
    expect(state).to_have_text("interrupted")
    expect(page.get_by_text("1 tracker file(s) not transferred")).to_be_visible()
    assert menu.evaluate("menu => menu.isConnected")  # One that is replaced would close.

    watcher = gazelab_study.Watcher(study.root)
    assert watcher.gaze("P01")["placements"]
    session_of(study, "P01").start_run({})
    assert watcher.gaze("P01") == {"eyes": {}, "placements": []}

    with start_session(study, "P02") as session:
        expect(page.locator("h2")).to_have_text("P02")
    assert session.returncode == 0
    expect(state).to_have_text("complete")
    expect(page.get_by_text("Quality sheet")).to_be_visible()
    expect(page.locator(".tile").first).to_contain_text("8 of 8")
