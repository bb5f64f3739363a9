"""Calibrating until the validation passes, or the operator decides."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from protocols.display.operator_pages import operator_choice, with_validation
from protocols.gaze_checks import fault_of, mean_errors_deg, validate
from protocols.operator_desk import confirm_exclusion
from protocols.quality import Quality
from protocols.recorder import Recorder
from protocols.stage import Stage
from protocols.storage.journal import Journal
from protocols.storage.migrations import calibration_type_of
from protocols.storage.records import Decision, PointQuality, SessionHeader, Validated
from protocols.tracker.settings import TARGET_COUNTS, CalibrationType
from stimuli_tools.common.seeds import generator

_LIMITS = {
    "max_error_deg": ("a validation error", "{:g}°"),
    "max_validation_loss": ("data loss in a validation", "{:.0%}"),
    "drift_limit_deg": ("drift before a trial", "{:g}°"),
    "max_trial_loss": ("data loss in a trial without a new calibration", "{:.0%}"),
}


class Excluded(Exception):  # noqa: N818 - a regular end of a session
    """The participant does not go on. The message is the reason."""


class Calibration:
    """Keeps track of when a calibration is due, and of the drift that is allowed until then."""

    def __init__(
        self,
        stage: Stage,
        recorder: Recorder,
        journal: Journal[SessionHeader],
        quality: Quality,
        *,
        enforced: bool,
    ) -> None:
        self.due: str | None = None
        """Why the tracker must be calibrated before the next trial."""
        self.drift_limit_deg = math.inf
        self._stage, self._recorder, self._journal = stage, recorder, journal
        self._quality, self._enforced = quality, enforced
        self._failures = self._drift_failures = 0
        earlier = [validation.calibration_type for validation in journal.all(Validated)]
        self._type = [recorder.tracker.settings.calibration_type, *earlier][-1]

    def run(self) -> None:
        """Calibrate and validate until nothing is due. The operator may raise `Excluded`."""
        while self.due:
            self._recorder.tracker.calibrate(self._stage, self._type)
            rng = generator(0, self._journal.header.token, len(self._journal.all(Validated)))
            tracker_ms = self._recorder.tracker.now_ms()
            points = validate(self._stage, self._recorder, self._quality, rng)
            fault = fault_of(points, self._quality)
            decision, next_type = self._decide(points, fault)
            self._journal.add(
                Validated(
                    recording=self._recorder.file_name,
                    tracker_ms=tracker_ms,
                    reason=self.due,
                    points=tuple(points),
                    decision=decision,
                    calibration_type=self._type,
                )
            )
            self._type = next_type
            if decision == "excluded":
                raise Excluded(f"calibration failed: {fault}")
            if decision != "repeated":
                self._accept(points, decision)

    def note_drift(self) -> None:
        self._drift_failures += 1
        if self._drift_failures >= self._quality.drift_attempts:
            self.due = f"{self._drift_failures} failed drift checks"

    def note_trial(self, data_loss: float) -> None:
        self._drift_failures = 0
        if data_loss > self._quality.max_trial_loss and math.isfinite(self.drift_limit_deg):
            self.due = f"{data_loss:.0%} of a trial's gaze was lost"

    def _decide(
        self, points: list[PointQuality], fault: str | None
    ) -> tuple[Decision, CalibrationType]:
        """The operator's decision, and the targets of the next calibration."""
        errors = ", ".join(f"{eye} {deg:.2f}°" for eye, deg in mean_errors_deg(points).items())
        attempt, allowed = self._failures + 1, self._quality.calibration_attempts
        text = f"Validation failed (attempt {attempt} of {max(attempt, allowed)}): {fault}."
        options: dict[Decision, str] = {"repeated": "Space: calibrate again"}
        if not self._enforced:
            text, options = "A pilot needs no accuracy.", {"not enforced": "Space: go on"}
        elif fault is None:
            text = f"Validation passed. Mean error: {errors}."
            options = {"passed": "Space: go on", "repeated": "R: calibrate again"}
        elif attempt >= allowed:
            options = {
                "overridden": "O: override and go on",
                "repeated": "R: calibrate again",
                "excluded": "X: exclude the participant",
            }
        self._failures += fault is not None
        pages = self._stage.pages
        labels = {str(decision): label for decision, label in options.items()}
        other_types = self._other_types() if fault and self._enforced else {}
        labels |= {str(name): label for name, label in other_types.items()}
        scene = operator_choice(pages, "validation", text, labels, text_y=380)
        scene = with_validation(scene, pages, points)
        value = self._stage.choose(scene).value
        while value == "excluded" and not confirm_exclusion(self._stage):
            value = self._stage.choose(scene).value
        if value in other_types:
            return "repeated", next(name for name in other_types if name == value)
        return next(decision for decision in options if decision == value), self._type

    def _other_types(self) -> dict[CalibrationType, str]:
        """The labels for falling back to fewer targets, or returning to those of rig.toml."""
        most = TARGET_COUNTS[self._recorder.tracker.settings.calibration_type]
        return {
            name: f"{str(count)[0]}: use {count} targets"
            for name, count in TARGET_COUNTS.items()
            if count <= most and name != self._type
        }

    def _accept(self, points: list[PointQuality], decision: Decision) -> None:
        self.due, self._failures, self._drift_failures = None, 0, 0
        # An accepted error must not fail every drift check, or the session could not go on.
        slack_deg = {
            "passed": 0.0,
            "overridden": max(mean_errors_deg(points).values()),
            "not enforced": math.inf,
        }
        self.drift_limit_deg = self._quality.drift_limit_deg + slack_deg[decision]


def fallbacks(session: Journal[SessionHeader]) -> list[CalibrationType]:
    """The calibration types that were accepted for this participant in place of rig.toml's."""
    return [name for name in _accepted_types(session) if name != _usual_type(session)]


def describe_calibrations(sessions: Sequence[Journal[SessionHeader]]) -> str:
    """For the methods paragraph: ``HV13``, or ``HV13 (HV9 for 2 participant(s))``."""
    usual = " or ".join(dict.fromkeys(map(_usual_type, sessions)))
    counts = Counter(name for session in sessions for name in fallbacks(session))
    others = ", ".join(f"{name} for {count} participant(s)" for name, count in counts.items())
    return f"{usual} ({others})" if others else usual


def describe_relaxed(sessions: Sequence[Journal[SessionHeader]]) -> str:
    """For the methods paragraph: where sessions asked less than gazelab's defaults do."""
    counts = Counter(phrase for session in sessions for phrase in _relaxed(session))
    return "; ".join(
        phrase if count == len(sessions) else f"{phrase} ({count} of {len(sessions)} participants)"
        for phrase, count in counts.items()
    )


def _relaxed(session: Journal[SessionHeader]) -> Iterator[str]:
    settings, usual = session.header.conditions["study.toml"], Quality()
    used = usual.model_copy(update=settings.get("quality", {}))
    for name in _accepted_types(session):
        if TARGET_COUNTS[name] < TARGET_COUNTS["HV9"]:
            yield f"calibration on {TARGET_COUNTS[name]} points"
    if settings.get("appearance", {}).get("calibration_picture"):
        yield "a picture as the calibration target"
    if used.validation_points < usual.validation_points:
        yield f"validation on {used.validation_points} points instead of {usual.validation_points}"
    for key, (what, form) in _LIMITS.items():
        limit, default = getattr(used, key), getattr(usual, key)
        if limit > default:
            yield f"{what} of up to {form.format(limit)} instead of {form.format(default)}"
    if any(validation.decision == "overridden" for validation in session.all(Validated)):
        yield "a failed validation accepted by the operator"
    if any(trial.values.get("attention_getter") for trial in session.finished.values()):
        yield "an attention-getter before some trials"
    if settings.get("questionnaire", {}).get("consent") == "paper":
        yield "consent on paper instead of on the screen"


def _usual_type(session: Journal[SessionHeader]) -> CalibrationType:
    return calibration_type_of(session.header.conditions)


def _accepted_types(session: Journal[SessionHeader]) -> list[CalibrationType]:
    accepted = (v for v in session.all(Validated) if v.decision not in ("repeated", "excluded"))
    return list(dict.fromkeys(validation.calibration_type for validation in accepted))
