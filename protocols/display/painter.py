"""A scene as an image, without a window."""

import numpy as np
from PIL import Image, ImageDraw

from protocols.display.pages import Pages
from protocols.display.scene import Box, Disc, Line, Photo, Scene, Text

_SMOOTHING = 4


def paint(scene: Scene, pages: Pages) -> Image.Image:
    """What the window would show, apart from a `Drawing`, which only PsychoPy can draw."""
    size = pages.screen.width_px, pages.screen.height_px
    canvas = Image.new("RGB", size, pages.appearance.background)
    for shape in scene.shapes:
        if isinstance(shape, Text | Photo):
            image, rect = shape.pixels()
            canvas.paste(image, (int(rect.x_px), int(rect.y_px)), image)
        elif isinstance(shape, Box | Disc | Line):
            _paint_outline(canvas, shape)
    return canvas


def _paint_outline(canvas: Image.Image, shape: Box | Disc | Line) -> None:
    """Pillow leaves edges jagged, so the shape is drawn larger and then reduced."""
    points_px = np.asarray(shape.points_px)
    corner_px = np.floor(points_px.min(axis=0)).astype(int) - 2
    points = (points_px - corner_px) * _SMOOTHING
    mask = Image.new("L", tuple(np.ceil(points.max(axis=0)).astype(int) + 2 * _SMOOTHING))
    if isinstance(shape, Line):
        ImageDraw.Draw(mask).line(points.ravel().tolist(), 255, width=2 * _SMOOTHING)
    else:
        ImageDraw.Draw(mask).polygon((points - 0.5).ravel().tolist(), 255)
    canvas.paste(shape.colour, tuple(corner_px.tolist()), mask.reduce(_SMOOTHING))
