"""The screens that address the operator: a validation's result, and the pause menu."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from protocols.display.pages import Pages, beneath
from protocols.display.scene import Box, Button, Disc, Line, Scene, Shape
from protocols.storage.records import PointQuality

EYE_COLOURS = {"left": "#0060a8", "right": "#b8440a"}
_MAP_ZOOM = 0.7


def operator_choice(
    pages: Pages, subject: str, text: str, options: Mapping[str, str], *, text_y: float = 0
) -> Scene:
    """Text above a row of options, each of which its initial chooses; the first is the usual one.

    They take no click, so that a participant with the mouse cannot answer for the operator.
    """
    keys = {
        value: " " if label.startswith("Space") else label[0].lower()
        for value, label in options.items()
    }
    unbroken = (label.replace(" ", "\N{NO-BREAK SPACE}") for label in options.values())
    nowhere = pages.rect(0, 0, 0, 0)
    shapes = (
        pages.text(text, pages.rect(0, text_y, 1300, 2 * (430 - text_y)), 28),
        pages.text("      ".join(unbroken), pages.rect(0, 480, 1350, 90), 26, bold=True),
    )
    buttons = tuple(Button(value, nowhere, key) for value, key in keys.items())
    return Scene(shapes, buttons, purpose="choose", subject=subject, expected=next(iter(options)))


def with_validation(scene: Scene, pages: Pages, points: Sequence[PointQuality]) -> Scene:
    """Add a map of the screen: a line from each target to each eye's gaze, with its figures."""
    frame = pages.rect(0, -120, 1400, 800)
    shapes: list[Shape] = [Box(frame, pages.appearance.button, 12 * pages.unit_px)]
    targets_px = np.array([(point.target_x_px, point.target_y_px) for point in points])
    # Stretched to fill the frame, so that the figures of neighbouring targets stay apart.
    zoom = np.array(frame[2:]) * (0.78, 0.78) / np.ptp(targets_px, axis=0)
    for point, target_px in zip(points, targets_px, strict=True):
        at_px = (
            (target_px - pages.screen.centre_px) * zoom + frame.centre_px - (0, 22 * pages.unit_px)
        )
        shapes += _point_shapes(pages, point, at_px)
    legend = [
        replace(pages.text(f"{eye} eye", pages.rect(x, 300, 140, 30), 20), colour=EYE_COLOURS[eye])
        for x, eye in zip((-480, -350), dict.fromkeys(point.eye for point in points), strict=False)
    ]
    meaning = "error · RMS-S2S precision · loss"
    return beneath(scene, *shapes, *legend, pages.text(meaning, pages.rect(0, 300, 500, 30), 20))


def _point_shapes(pages: Pages, point: PointQuality, at_px: np.ndarray) -> list[Shape]:
    colour, unit_px = EYE_COLOURS[point.eye], pages.unit_px
    shapes: list[Shape] = [Disc((at_px[0], at_px[1]), 4 * unit_px, pages.appearance.ink)]
    figures = "not seen"
    if point.gaze_x_px is not None and point.gaze_y_px is not None:
        miss_px = np.array(
            [point.gaze_x_px - point.target_x_px, point.gaze_y_px - point.target_y_px]
        )
        x_px, y_px = at_px + miss_px * _MAP_ZOOM
        shapes += [
            Line(((at_px[0], at_px[1]), (x_px, y_px)), colour),
            Disc((x_px, y_px), 5 * unit_px, colour),
        ]
        precision = "–" if point.rms_s2s_deg is None else f"{point.rms_s2s_deg:.3f}°"
        figures = f"{point.error_deg:.2f}° · {precision} · {point.data_loss:.0%}"
    size = pages.rect(0, 0, 300, 30)
    below_px = (22 if point.eye == "left" else 48) * unit_px
    rect = size._replace(x_px=at_px[0] - size.width_px / 2, y_px=at_px[1] + below_px)
    return [*shapes, replace(pages.text(figures, rect, 18), colour=colour)]
