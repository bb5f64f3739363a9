"""The privacy panel, previewing through the stream mechanisms."""

import os
from pathlib import Path

import numpy as np

from analysis.streams import Privatizer
from protocols.clock import RealClock
from protocols.gaze3p.privacy_panel import Point, Preview, PrivacyChoice, ask_privacy
from protocols.stage import Pause, Stage
from study.folder import Study
from study.running.lab import open_window


def privacy_panel(
    study: str | os.PathLike[str],
    audit: str | os.PathLike[str] | None = None,
    dmm: str | os.PathLike[str] | None = None,
) -> Privatizer | None:
    """Let a participant choose a use and a privacy level in a window, with a live preview.

    Parameters
    ----------
    study
        The study folder whose screen and texts to use.
    audit
        The folder of a ``streams audit``, which sets the ends of the slider.
    dmm
        The folder of Deep Motion Masking's released weights, for the XR paper's pairings.

    Returns
    -------
    Privatizer or None
        A fresh one with the confirmed choice, or None if the panel was left with Escape.

    Examples
    --------
    It opens a window and waits for a person.

    >>> import study
    >>> private = study.privacy_panel("my-study")  # doctest: +SKIP
    >>> frame = private(0.0, gaze=(3.2, -1.4))  # doctest: +SKIP
    """
    folder = Study(Path(study))

    def privatizer(choice: PrivacyChoice) -> Privatizer:
        return Privatizer(use=choice.use, level=choice.level, audit=audit, dmm=dmm)

    def make_preview(choice: PrivacyChoice) -> Preview:
        privatize = privatizer(choice)

        def preview(t_s: float, gaze_deg: Point) -> Point:
            x_deg, y_deg = np.asarray(privatize(t_s, gaze=gaze_deg).gaze)
            return x_deg, y_deg

        return preview

    privatizer(PrivacyChoice("casual", 0))  # A faulty audit is better refused without a window.
    with open_window(folder, RealClock()) as window:
        stage = Stage(window, folder.pages)
        try:
            return privatizer(ask_privacy(stage, folder.settings.panel, make_preview))
        except Pause:
            return None
