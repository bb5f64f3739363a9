"""The screen, and the one conversion between pixels and degrees.

Pixels count from the top left. Degrees count from the centre, right and down.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from stimuli_tools.common.settings import Settings


class Rect(NamedTuple):
    """A rectangle, given by its top left corner and its size."""

    x_px: float
    y_px: float
    width_px: float
    height_px: float

    @classmethod
    def around(cls, boxes: ArrayLike) -> "Rect":
        """The bounding box of these rectangles, at least a pixel each way."""
        corners_px, sizes_px = np.hsplit(np.asarray(boxes, float), 2)
        corner_px = corners_px.min(axis=0)
        size_px = np.maximum((corners_px + sizes_px).max(axis=0) - corner_px, 1)
        return cls(*corner_px.tolist(), *size_px.tolist())

    @property
    def centre_px(self) -> tuple[float, float]:
        return self.x_px + self.width_px / 2, self.y_px + self.height_px / 2

    def contains(self, x_px: float, y_px: float) -> bool:
        return 0 <= x_px - self.x_px < self.width_px and 0 <= y_px - self.y_px < self.height_px


class Screen(Settings):
    """The participant's screen. Measure it: every figure in degrees rests on these numbers."""

    width_px: int = Field(ge=200, le=16384)
    height_px: int = Field(ge=200, le=16384)
    width_mm: float = Field(ge=80)
    """Size of the lit area, without the frame."""
    height_mm: float = Field(ge=60)
    distance_mm: float = Field(ge=150)
    """From the eyes to the centre of the screen."""

    @property
    def centre_px(self) -> tuple[float, float]:
        return self.width_px / 2, self.height_px / 2

    @property
    def px_per_deg(self) -> float:
        """Horizontal pixels per degree at the centre."""
        return float(self.to_px(1.0, 0.0)[0]) - self.width_px / 2

    def to_deg(self, x_px: ArrayLike, y_px: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Convert screen positions to visual angles, each axis by itself. NaN stays NaN."""
        x_mm = (np.asarray(x_px) - self.width_px / 2) * (self.width_mm / self.width_px)
        y_mm = (np.asarray(y_px) - self.height_px / 2) * (self.height_mm / self.height_px)
        return (
            np.degrees(np.arctan(x_mm / self.distance_mm)),
            np.degrees(np.arctan(y_mm / self.distance_mm)),
        )

    def to_px(self, x_deg: ArrayLike, y_deg: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Undo `to_deg`."""
        x_mm = np.tan(np.radians(x_deg)) * self.distance_mm
        y_mm = np.tan(np.radians(y_deg)) * self.distance_mm
        return (
            x_mm * (self.width_px / self.width_mm) + self.width_px / 2,
            y_mm * (self.height_px / self.height_mm) + self.height_px / 2,
        )

    def size_deg(self, rect: Rect) -> tuple[float, float]:
        """The width and height that a rectangle spans where it lies."""
        left, top, width, height = rect
        x_deg, y_deg = self.to_deg([left, left + width], [top, top + height])
        return float(np.ptp(x_deg)), float(np.ptp(y_deg))

    def central_area(self, width_share: float, height_share: float) -> Rect:
        """The centred rectangle that covers these shares of the screen."""
        width_px, height_px = self.width_px * width_share, self.height_px * height_share
        return Rect(
            (self.width_px - width_px) / 2, (self.height_px - height_px) / 2, width_px, height_px
        )


GAZE3P_SCREEN = Screen(width_px=1920, height_px=1080, width_mm=545, height_mm=303, distance_mm=700)
"""The screen of a new rig.toml, as in the Gaze3P paper. A released manual imports this name."""
