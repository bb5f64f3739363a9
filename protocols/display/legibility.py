"""Whether a screen can be read."""

from protocols.display.scene import Scene, Text


def problems(scene: Scene) -> list[str]:
    """Text that does not fit, a font that is missing, and characters that no font has."""
    texts = (shape for shape in scene.shapes if isinstance(shape, Text))
    return list(dict.fromkeys(problem for text in texts for problem in text.passage.problems))
