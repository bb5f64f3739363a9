"""Whole sessions on the real driver and pylink, with each fault that labs report."""

import gc
import re
import signal
from functools import partial

import pytest

from analysis import load_dataset
from protocols.calibration import describe_calibrations
from protocols.display.scene import Photo, Text
from study import export
from study.running.decoding import decode_in_background
from tests.own_study import own_study
from tests.protocols.on_pylink.eyelink_lab import ADDRESS, EyeLinkLab, at
from tests.small_study import SCREEN, TRIALS, edit

TASK_BEGINS = ("a task begins", "passed")


def fault(lab, **changes):
    return partial(vars(lab.host).update, changes)


def mended_by_calibration(lab, **changes):
    lab.host.after_calibration = lambda host: vars(host).update(changes)


def texts_of(scene):
    texts = (shape.text for shape in scene.shapes if isinstance(shape, Text))
    return " ".join(texts).replace("\xa0", " ")


def test_a_session_sets_the_host_up_and_fetches_one_file_for_each_task(lab):
    outcome = lab.run()

    assert (outcome.status, outcome.err) == (0, "")
    assert lab.host.addresses == [ADDRESS]
    assert {
        "screen_pixel_coords": "0 0 1023 767",
        "screen_phys_coords": "-200.0, 150.0, 200.0, -150.0",
        "screen_distance": "700",
        "calibration_type": "HV13",
        "calibration_area_proportion": "0.63 0.88",
        "validation_area_proportion": "0.63 0.88",
        "sample_rate": "250",
        "binocular_enabled": "YES",
        "aux_mouse_simulation": "NO",
        "corneal_mode": "YES",
        "heuristic_filter": "1 2",
        "generate_default_targets": "YES",
    }.items() <= lab.host.settings.items()
    fetched = sorted(path.name.upper() for path in lab.session().folder.glob("*.edf"))
    assert fetched == sorted(lab.host.messages)
    assert len(fetched) == 2
    assert lab.validations() == [TASK_BEGINS, TASK_BEGINS]
    assert re.search(r"trial 8 of 8 \| validation left 0\.\d\d°.*attention 2 of 2", outcome.out)


def test_data_viewer_gets_trials_images_areas_and_variables(lab):
    lab.run()

    lines = [line for name in lab.host.messages for line in lab.host.texts(name)]
    assert lines.count("DISPLAY_COORDS 0 0 1023 767") == 2
    trial = lines[lines.index("TRIALID search-1-1") :]
    trial = trial[: trial.index("TRIAL_RESULT 0")]
    images = [line.split()[1:] for line in trial if "IMGLOAD" in line][:4]
    assert len(images) == 4
    assert all(words[:3] == ["!V", "IMGLOAD", "CENTER"] for words in images)
    assert all((lab.session().folder / words[3]).is_file() for words in images)
    target = lab.session().header.plan.trials_of("search")[0].stimulus.target.rect
    edges = f"{target.x_px:.0f} {target.y_px:.0f} {target.x_px + target.width_px:.0f}"
    assert any(re.fullmatch(rf"!V IAREA RECTANGLE \d+ {edges} \d+ target", line) for line in trial)
    assert f"!V TRIAL_VAR rating {lab.session().finished['search', 1].values['rating']}" in trial


def test_a_poor_calibration_is_repeated_until_it_passes(lab):
    offsets_px = iter([60, 60])
    lab.host.after_calibration = lambda host: vars(host).update(offset_px=next(offsets_px, 0))

    lab.run()

    assert [decision for _, decision in lab.validations()] == ["repeated"] * 2 + ["passed"] * 2
    first = next(scene for scene in lab.display.scenes if scene.subject == "validation")
    error_deg = float(re.search(r"off by (\S+)°", texts_of(first))[1])
    assert error_deg == pytest.approx(60 / SCREEN.px_per_deg, abs=0.4)


def test_after_the_allowed_attempts_the_operator_may_override(lab, gazelab):
    lab.host.offset_px = 60

    lab.run()

    assert [decision for _, decision in lab.validations()] == [
        "repeated",
        "repeated",
        "overridden",
    ] * 2
    assert len(lab.session().finished) == TRIALS
    assert "2 calibration(s)" in gazelab("status", lab.root).out


def test_or_exclude_which_frees_the_place_in_the_block(lab):
    lab.host.eyes_lost = True

    def exclude(scene):
        return "x" if "X: exclude" in texts_of(scene) else {"exclusion": "y"}.get(scene.subject)

    outcome = lab.run(exclude)

    assert "Excluded: calibration failed: the left eye was not seen at 13 of 13" in outcome.out
    assert lab.validations()[-1][1] == "excluded"
    assert not lab.session().finished
    lab.host.eyes_lost = False
    lab.run(participant="P2")
    assert lab.session("P2").header.block == lab.session("P1").header.block


def test_drift_holds_the_trial_back_and_leads_to_a_calibration(lab):
    mended_by_calibration(lab, offset_px=0)

    outcome = lab.run(at("rate", 2, fault(lab, offset_px=120)))

    assert outcome.out.count("The drift check failed.") == 3
    assert lab.validations() == [TASK_BEGINS, ("3 failed drift checks", "passed"), TASK_BEGINS]
    assert [trial.times_shown for trial in lab.session().finished.values()] == [1] * TRIALS


def test_heavy_track_loss_leads_to_a_calibration(lab):
    mended_by_calibration(lab, eyes_lost=False)

    lab.run(at("view", 1, fault(lab, eyes_lost=True)))

    assert ("100% of a trial's gaze was lost", "passed") in lab.validations()


def test_each_break_leads_to_a_calibration(lab):
    edit(lab.root / "study.toml", "break_every = 0", "break_every = 2")

    lab.run()

    assert lab.validations().count(("a break", "passed")) == 1


def test_a_dropped_link_loses_no_trial_and_the_file_is_fetched_on_resumption(lab):
    broken = lab.run(at("rate", 3, fault(lab, link_up=False)))

    assert broken.status == 2
    assert "Its 2 finished trials are saved" in broken.err
    assert "--resume" in broken.err
    lab.host.link_up = True
    assert lab.run().status == 0
    session = lab.session()
    assert [trial.times_shown for trial in session.finished.values()] == [1, 1, 2, 1, 1, 1, 1, 1]
    assert lab.validations()[1] == ("resumption", "passed")
    assert len(list(session.folder.glob("*.edf"))) == len(lab.host.messages) == 3


def test_a_transfer_is_verified_and_retried(lab):
    lab.host.failing_transfers = lab.host.short_transfers = 1

    assert lab.run().err == ""

    for path in lab.session().folder.glob("*.edf"):
        assert path.read_bytes() == lab.host.content(path.name.upper())


def test_export_takes_the_link_samples_when_files_are_missing_or_corrupt(lab, gazelab):
    lab.host.failing_transfers, lab.host.drop_every = 3, 20
    lab.host.alter_file = lambda content: b"SR_RESEARCH_1000FILE" + content

    assert "was not saved" in lab.run().err
    outcome = gazelab("export", lab.root, "--jobs", 1)

    assert outcome.status == 0
    assert outcome.err.count("4 trial(s) comes from the link samples") == 2
    assert "never arrived" in outcome.err
    dataset = load_dataset(lab.root)
    assert not dataset.info.simulated
    assert dataset.trials["recording"].str.endswith(".samples").sum() == TRIALS
    assert dataset.trials["data_loss"].min() == pytest.approx(1 / 20, abs=0.01)
    assert (
        dataset.fixations.query("phase == 'stimulus'").groupby(["task", "trial"]).ngroups == TRIALS
    )
    assert lab.run().status == 0
    assert lab.session().unsaved_recordings == []


def test_a_session_that_has_ended_is_decoded_while_the_operator_goes_on(lab, monkeypatch):
    started = []

    def start(study):
        started.append(decode_in_background(study))

    monkeypatch.setattr("study.running.decoding.decode_in_background", start)

    assert lab.run().status == 0

    [decoder] = started
    assert decoder.poll() is None
    assert decoder.wait() == 0
    exported = export(lab.root)
    assert exported.made_anew == 0
    assert exported.dataset.trials["recording"].str.endswith(".edf").all()
    assert len(exported.dataset.fixations) > len(exported.dataset.trials)


def test_an_exception_in_a_calibration_callback_ends_the_session_in_order(lab):
    def fail_at_the_camera(scene):
        if any(isinstance(shape, Photo) for shape in scene.shapes):
            raise TypeError

    outcome = lab.run(fail_at_the_camera)

    assert outcome.status == 2
    assert "The calibration display failed: TypeError" in outcome.err
    assert lab.host.calibrations == []
    assert lab.host.open_file is None


def test_ctrl_c_during_calibration_stops_without_raising_inside_pylink(lab):
    outcome = lab.run(at("fixate", 2, partial(signal.raise_signal, signal.SIGINT)))

    assert outcome.status == 0
    assert "--resume" in outcome.out
    assert lab.host.calibrations == []


@pytest.mark.parametrize(("key", "validations", "trials"), [("c", 2, 8), ("r", 3, 8), ("q", 1, 1)])
def test_the_operator_can_pause_and_then_go_on_recalibrate_or_stop(lab, key, validations, trials):
    escape = at("rate", 2, "escape")

    lab.run(lambda scene: key if scene.subject == "pause" else escape(scene))

    pause = next(scene for scene in lab.display.scenes if scene.subject == "pause")
    assert "trial 1 of 8" in texts_of(pause)
    assert (len(lab.validations()), len(lab.session().finished)) == (validations, trials)
    assert lab.session().times_shown(*lab.session().header.plan.trials[1].key) == 1 + (key != "q")


def test_f2_lets_the_trial_finish_first(lab):
    f2 = at("view", 1, "f2")

    lab.run(lambda scene: "q" if scene.subject == "pause" else f2(scene))

    assert {trial.times_shown for trial in lab.session().finished.values()} == {1}
    assert 0 < len(lab.session().finished) < TRIALS


def test_a_paused_trial_gets_a_result_and_no_garbage_is_collected_during_one(lab):
    escape, collecting = at("rate", 2, "escape"), []

    def meddle(scene):
        if scene.purpose in ("view", "search"):
            collecting.append(gc.isenabled())
        return escape(scene)

    lab.run(meddle)

    lines = [line for name in lab.host.messages for line in lab.host.texts(name)]
    ends = [line for line in lines if line.startswith("TRIAL_RESULT")]
    assert ends == ["TRIAL_RESULT 0", "TRIAL_RESULT -1", *["TRIAL_RESULT 0"] * (TRIALS - 1)]
    assert sum(line.startswith("TRIALID") for line in lines) == len(ends)
    assert len(collecting) > TRIALS
    assert not any(collecting)
    assert gc.isenabled()


def test_the_fallback_to_fewer_targets_is_recorded_and_outlives_a_resumption(lab, gazelab):
    lab.host.after_calibration = lambda host: vars(host).update(
        offset_px=0 if host.calibrations[-1] == "HV5" else 60
    )
    keys, escape = iter("95"), at("rate", 2, "escape")

    def meddle(scene):
        if scene.subject == "validation":
            return next(keys, None)
        return "q" if scene.subject == "pause" else escape(scene)

    lab.run(meddle)
    lab.run()
    lab.host.after_calibration = None
    lab.run(participant="P2")

    assert lab.host.calibrations[:7] == ["HV13", "HV9", "HV5", "HV5", "HV5", "HV13", "HV13"]
    assert "calibrated with HV5" in gazelab("status", lab.root).out
    gazelab("export", lab.root, "--jobs", 1)
    dataset = load_dataset(lab.root)
    assert dataset.info.equipment["calibration"] == "HV13 (HV5 for 1 participant(s))"
    types = dataset.calibrations["calibration_type"].iloc[:: 2 * 13]
    assert types.tolist() == lab.host.calibrations


def test_fewer_targets_can_be_the_rigs_setting(lab):
    edit(lab.root / "rig.toml", '"HV13"', '"HV9"')

    lab.run()

    assert lab.host.calibrations == ["HV9", "HV9"]
    assert describe_calibrations([lab.session()]) == "HV9"


def test_pilots_take_no_real_place_and_leave_the_export(lab, gazelab):
    gazelab("simulate", lab.root, "--participants", 1, "--jobs", 1)
    lab.run()

    assert lab.session().header.block == 1
    assert "1 pilot session(s) are left out" in gazelab("export", lab.root, "--jobs", 1).err
    assert load_dataset(lab.root).participants["participant"].tolist() == ["P1"]
    assert "never mix with it" in gazelab("simulate", lab.root, "--participants", 1).err
    assert (
        ", ".join(lab.host.messages)
        in gazelab("withdraw", lab.root, "P1", "--yes", "--jobs", 1).out
    )


def test_triggers_need_a_line_such_as_the_hosts_port(tmp_path, gazelab, host, monkeypatch):
    steps = '{do="show", text="{word}", seconds=0.2, trigger="{code}"}'
    study = own_study(tmp_path / "own", steps, "word,code\ncat,11\nowl,255\n")
    lab = EyeLinkLab(study, gazelab, host, monkeypatch)

    refused = gazelab("run", study.root, "--participant", "P0")
    edit(study.root / "rig.toml", "# host_port", "host_port")
    outcome = lab.run()

    assert "rig.toml names no line" in refused.err
    assert outcome.status == 0, outcome.err
    written = [text.split()[1:] for text in host.commands if "write_ioport" in text]
    assert written == [["0x378", code] for code in ("0", "11", "0", "255", "0")]
