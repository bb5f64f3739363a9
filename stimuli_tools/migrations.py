"""What earlier formats of ``stimuli/`` need. Their catalogues load as they are.

Formats 1 and 2 named no file by its hash, and stored neither the hash nor the size of an original.
"""

from pathlib import Path

from stimuli_tools.catalogue import Picture
from stimuli_tools.common.files import file_sha256
from stimuli_tools.drawn import digest
from stimuli_tools.listed import ImageMaker
from stimuli_tools.sources.photos import inspect_photo

_JPEG_END = b"\xff\xd9"


def is_cut_off(image: Path) -> bool:
    """Format 1 took the hash of a JPEG that a full disk had cut off before its end mark."""
    return image.suffix == ".jpg" and not image.read_bytes().endswith(_JPEG_END)


def recipe_of_format_2(maker: ImageMaker) -> str:
    """Format 2 counted an image's areas into its recipe, and took them for private by default."""
    areas = []
    for area in maker.areas:
        stored = set(area.model_dump(exclude_defaults=True)) - {"is_private"}
        stored -= set(area.model_extra or ())
        if not area.is_private:
            stored.add("is_private")
        areas.append(area.model_dump_json(include=stored))
    return digest([file_sha256(maker.root / maker.file), maker.surface.background, areas])


def source_size_px(picture: Picture, root: Path) -> tuple[int, int] | None:
    """The size of a picture's original, or None if it was not stored and the file is gone."""
    if picture.source_size_px or not picture.reduced:
        return picture.source_size_px or picture.size_px
    inspection = inspect_photo(root / picture.original)
    return None if inspection.fault else inspection.size_px
