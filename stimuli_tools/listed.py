"""Preparing the images, texts, shapes and media that a study's lists name, without loss."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath

from PIL import Image

from stimuli_tools.areas import on_screen
from stimuli_tools.catalogue import IMAGE_FOLDER, Area, Clip, Picture
from stimuli_tools.clips import inspect_video
from stimuli_tools.common.errors import Faults, InputError
from stimuli_tools.common.files import file_sha256, safe_name, save_image
from stimuli_tools.common.settings import suggest
from stimuli_tools.content import Content, Surface, file_name
from stimuli_tools.drawn import Drawn, TextRecipe, digest, render, unsaved_picture
from stimuli_tools.geometry import Rect
from stimuli_tools.listed_media import prepare_path, prepare_sound, prepare_video
from stimuli_tools.placing import sources_of
from stimuli_tools.saliency import save_saliency
from stimuli_tools.sources.folder import (
    SOUND_SUFFIXES,
    VIDEO_SUFFIXES,
    SourceFolder,
)
from stimuli_tools.sources.photos import inspect_photo, is_animated, load_photo

Maker = Callable[[Path], Picture]
"""Writes one picture into a stimuli folder."""

MAX_PICTURES = 50_000
_OWN_PIXELS = (2**20, 2**20)


class Originals:
    """The user's image files, under the names that lists give them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[Path, dict[str, str]] = {}

    def find(self, name: str) -> str:
        """The file as the disk spells it. Windows takes any letter case, and so does this."""
        path = PurePath(name)
        found = PurePath(path.anchor)
        for part in path.relative_to(found).parts:
            if part == "..":
                found /= part
                continue
            entries = self._listing(self.root / found)
            entry = entries.get(part) or entries.get(part.casefold())
            if not entry:
                nearest = suggest(part, set(entries.values())) if 0 < len(entries) < 4000 else ""
                hint = (
                    nearest if nearest.startswith("Did") else "Paths count from the study folder."
                )
                raise InputError(f"there is no file {name}. {hint}")
            found /= entry
        return found.as_posix()

    def _listing(self, folder: Path) -> dict[str, str]:
        if folder not in self._listings:
            names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
            folded = {file_name(name).casefold(): name for name in names}
            self._listings[folder] = folded | {file_name(name): name for name in names}
        return self._listings[folder]


@dataclass(frozen=True)
class ImageMaker:
    """Prepares a user's image, no larger than `box_px`. `origin` is a row that names it."""

    root: Path
    file: str
    box_px: tuple[int, int]
    areas: list[Area]
    surface: Surface
    origin: str

    @property
    def id(self) -> str:
        return file_name(self.file)

    @property
    def recipe(self) -> str:
        """Changes with the file, and with the background that shows through it."""
        return digest([file_sha256(self.root / self.file), self.surface.background])

    def __call__(self, folder: Path) -> Picture:
        path = self.root / self.file
        fault, size_px, _ = inspect_photo(path)
        if fault := f"cannot be used: {fault}." if fault else self._size_fault(*size_px):
            raise InputError(f"{self.origin}: {self.file} {fault}")
        image, _ = load_photo(path, Rect(0, 0, *self.box_px), self.surface.background)
        areas = [on_screen(area, size_px, Rect(0, 0, *image.size)) for area in self.areas]
        return _store(image, self._picture(image, areas, size_px), folder)

    def _picture(
        self,
        image: Image.Image,
        areas: list[Area],
        source_size_px: tuple[int, int],
        clip: Clip | None = None,
    ) -> Picture:
        return unsaved_picture(
            self.id,
            image,
            areas=areas,
            original=self.file,
            source_sha256=file_sha256(self.root / self.file),
            source_size_px=source_size_px,
            recipe=self.recipe,
            reduced=image.size != source_size_px,
            clip=clip,
        )

    def _size_fault(self, width_px: int, height_px: int) -> str:
        screen = self.surface.screen
        is_larger = width_px > screen.width_px or height_px > screen.height_px
        if is_larger and self.box_px == _OWN_PIXELS:
            return (
                f"has {width_px}x{height_px} px, and does not fit on the screen of "
                f"{screen.width_px}x{screen.height_px}. Give its step fit = true, or a size."
            )
        if outside := [a.name for a in self.areas if a.x_px >= width_px or a.y_px >= height_px]:
            return (
                f"has {width_px}x{height_px} px, and its area '{outside[0]}' lies outside them. "
                "Give areas in pixels of the image."
            )
        return ""


@dataclass(frozen=True)
class ClipMaker(ImageMaker):
    """Prepares a video, a sound or a path."""

    kind: str = "video"

    @property
    def recipe(self) -> str:
        return digest([file_sha256(self.root / self.file), self.kind])

    def __call__(self, folder: Path) -> Picture:
        path = self.root / self.file
        try:
            if self.kind == "video":
                if fault := self._size_fault(*inspect_video(path).size_px):
                    raise InputError(f"{self.file} {fault}")
                image, clip = prepare_video(path, folder)
            elif self.kind == "sound":
                image, clip = prepare_sound(path, folder)
            else:
                image, clip = prepare_path(path, self.surface.screen)
        except InputError as error:
            raise InputError(f"{self.origin}: {error}") from None
        return _store(image, self._picture(image, self.areas, image.size, clip), folder)


def picture_makers(
    root: Path, contents: Iterable[tuple[str, Content]], surface: Surface, areas: Path | None = None
) -> list[Maker]:
    """One maker for each file, text and shape. `contents` come with the rows that name them."""
    originals, faults = Originals(root), Faults()
    images: dict[str, ImageMaker] = {}
    others: dict[str, ImageMaker] = {}
    recipes: dict[str, Drawn] = {}
    for origin, content in contents:
        with faults.at(origin):
            for source in sources_of(content, surface):
                for drawn in source.drawn:
                    if isinstance(drawn, TextRecipe) and drawn.id not in recipes:
                        drawn.refuse_unreadable()
                    recipes[drawn.id] = drawn
                if not source.file:
                    continue
                if source.item.image:
                    _refuse_media(source.file)
                file, (width, height) = originals.find(source.file), source.box_px or _OWN_PIXELS
                if source.item.image and file not in images and is_animated(root / file):
                    raise InputError(f"{file} is an animated image. Show it with `video`.")
                maker = ClipMaker if source.item.video else ImageMaker
                so_far = images.get(file, maker(root, file, (0, 0), [], surface, origin))
                largest = max(width, so_far.box_px[0]), max(height, so_far.box_px[1])
                images[file] = replace(so_far, box_px=largest)
            for kind, names in {"sound": content.sound_files, "path": content.path_files}.items():
                for file in map(originals.find, names):
                    others.setdefault(
                        file, ClipMaker(root, file, (0, 0), [], surface, origin, kind)
                    )
        if len(images) + len(others) + len(recipes) > MAX_PICTURES:
            raise InputError(f"The lists name over {MAX_PICTURES:,} pictures. Use fewer.")
    faults.raise_any()
    marked = areas_of_files(areas, root, images) if areas else {}
    return [
        *(replace(maker, areas=marked.get(file, [])) for file, maker in images.items()),
        *(maker for file, maker in others.items() if file not in images),
        *(partial(_store_drawn, each) for each in recipes.values()),
    ]


def areas_of_files(table: Path, root: Path, files: Collection[str]) -> dict[str, list[Area]]:
    """Read a table of areas, which may also describe other images in the folders of `files`."""
    from stimuli_tools.sources.area_table import read_areas

    folders = {PurePath(file).parent for file in files}
    near = [(folder / p.name).as_posix() for folder in folders for p in (root / folder).glob("*")]
    return read_areas(table, SourceFolder(root, {*files, *near}, with_videos=True))


def _refuse_media(name: str) -> None:
    for key, suffixes in {"video": VIDEO_SUFFIXES, "sound": SOUND_SUFFIXES}.items():
        if name.lower().endswith(suffixes):
            raise InputError(f"{name} is a {key}, and no image. Give it as `{key}`.")


def is_one_file(cell: object, suffixes: tuple[str, ...]) -> bool:
    is_one_name = isinstance(cell, str) and not {*"|;"} & {*cell}
    return is_one_name and str(cell).lower().endswith(suffixes)


def _store_drawn(drawn: Drawn, folder: Path) -> Picture:
    return _store(*render(drawn), folder)


def _store(image: Image.Image, picture: Picture, folder: Path) -> Picture:
    file = f"{IMAGE_FOLDER}/{safe_name(picture.id)}.png"
    save_image(image, folder / file, compress_level=3)
    save_saliency(image, folder, picture.id)
    return picture.model_copy(update={"file": file, "sha256": file_sha256(folder / file)})
