"""Calibrating until the validation passes, or the operator decides."""

import math

from protocols.display.operator_pages import operator_choice, with_validation
from protocols.gaze_checks import fault_of, mean_errors_deg, validate
from protocols.journal import Journal
from protocols.quality import Quality
from protocols.recorder import Recorder
from protocols.records import Decision, PointQuality, SessionHeader, Validated
from protocols.stage import Stage
from stimuli_tools.common.seeds import generator


class Excluded(Exception):  # noqa: N818 - a regular end of a session
    """The participant does not go on. The message is the reason."""


class Calibration:
    """Knows whether the tracker can be trusted, and how far."""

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

    def run(self) -> None:
        """Calibrate and validate until nothing is due. The operator may raise `Excluded`."""
        while self.due:
            self._recorder.tracker.calibrate(self._stage)
            rng = generator(0, self._journal.header.token, len(self._journal.all(Validated)))
            tracker_ms = self._recorder.tracker.now_ms()
            points = validate(self._stage, self._recorder, self._quality, rng)
            fault = fault_of(points, self._quality)
            decision = self._decide(points, fault)
            self._journal.add(
                Validated(
                    recording=self._recorder.file_name,
                    tracker_ms=tracker_ms,
                    reason=self.due,
                    points=tuple(points),
                    decision=decision,
                )
            )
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

    def _decide(self, points: list[PointQuality], fault: str | None) -> Decision:
        errors = ", ".join(f"{eye} {deg:.2f}°" for eye, deg in mean_errors_deg(points).items())
        attempt, allowed = self._failures + 1, self._quality.calibration_attempts
        text = f"Validation failed (attempt {attempt} of {allowed}): {fault}."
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
        scene = operator_choice(pages, "validation", text, labels, text_y=380)
        value = self._stage.choose(with_validation(scene, pages, points)).value
        return next(decision for decision in options if decision == value)

    def _accept(self, points: list[PointQuality], decision: Decision) -> None:
        self.due, self._failures, self._drift_failures = None, 0, 0
        # An accepted error must not fail every drift check, or the session could not go on.
        slack_deg = {
            "passed": 0.0,
            "overridden": max(mean_errors_deg(points).values()),
            "not enforced": math.inf,
        }
        self.drift_limit_deg = self._quality.drift_limit_deg + slack_deg[decision]
