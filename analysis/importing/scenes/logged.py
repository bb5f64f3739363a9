"""Images, videos and areas as Data Viewer's commands describe them, in messages and in files."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from itertools import chain, pairwise
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tidy_samples import to_pixels
from analysis.importing.parts import PartInfo
from analysis.importing.scenes.scene import Scenes, find_beside
from analysis.importing.scenes.timed_areas import TimedArea, as_areas, span_of
from analysis.importing.screens import AT_ONCE_MS
from analysis.importing.words import words_of_characters
from stimuli_tools.areas import polygon
from stimuli_tools.catalogue import Area
from stimuli_tools.common.errors import InputError, some
from stimuli_tools.common.messages import decode as decode_message
from stimuli_tools.common.text import decode
from stimuli_tools.geometry import Rect

MAX_IAS_BYTES = 20_000_000
_NUMBER = r"-?\d+(?:\.\d*)?"
_CELL = r"(-?\d+(?:[.,]\d*)?)"
# An area that moves has the start and end of each of its positions before its shape.
_AREA = re.compile(
    rf"(?P<offsets>(?:{_CELL}\s+){{0,2}})(?P<shape>RECTANGLE|ELLIPSE|FREEHAND)\s+"
    r"(?P<number>\S+)\s+(?P<rest>.*)",
    re.I | re.S,
)
_IN_AN_AREA = re.compile(r"\b(RECTANGLE|ELLIPSE|FREEHAND|\d+)\b", re.I)
_BOX = re.compile(r"\s+".join([_CELL] * 4) + r"(?:\s+(.*))?", re.S)
_CORNER = re.compile(rf"\s*({_NUMBER})\s*,\s*({_NUMBER})(?!\S)")
_IMAGE = re.compile(
    rf"FILL\s+(.+)|(CENTER|TOP_LEFT)\s+(.+?)((?:\s+{_NUMBER}){{4}}|(?:\s+{_NUMBER}){{2}})?", re.I
)
_FRAME = re.compile(
    rf"^!V\s+VFRAME\s+(?P<frame>\d{{1,9}})\s+(?P<x>{_NUMBER})\s+(?P<y>{_NUMBER})\s+(?P<file>.+?)"
    rf"(?:\s+resize\s+(?P<width>{_NUMBER})\s+(?P<height>{_NUMBER}))?\s*$",
    re.I,
)

is_area_message = re.compile(r"!V\s+IAREA\s+(?:(FILE)\s+)?(.*)", re.I | re.S).match
is_image_message = re.compile(r"!V\s+IMGLOAD\s+(.*)", re.I).match


class ImageLoad(NamedTuple):
    """What an IMGLOAD message says."""

    file: str
    anchor: str
    """fill, center or top_left."""
    numbers: tuple[float, ...] = ()
    """The anchor's x and y on the screen, and then perhaps width and height."""


def parse_image(text: str) -> ImageLoad:
    """Read what follows IMGLOAD, or raise ValueError."""
    match = _IMAGE.fullmatch(text.strip())
    if not match:
        raise ValueError("it needs FILL, CENTER or TOP_LEFT, and a file")
    numbers = tuple(map(float, (match[4] or "").split()))
    return ImageLoad((match[1] or match[3]).strip('"'), (match[2] or "fill").lower(), numbers)


def parse_area(text: str) -> TimedArea:
    """Read what follows IAREA, or raise ValueError."""
    match = _AREA.fullmatch(text.strip())
    if not match:
        raise ValueError("it needs RECTANGLE, ELLIPSE or FREEHAND, a number and a position")
    shape, rest = match["shape"].lower(), match["rest"]
    number = re.sub(r"[.,]0*$", "", match["number"])
    span_ms = span_of([float(cell.replace(",", ".")) for cell in match["offsets"].split()])
    if shape == "freehand":
        corners, end = [], 0
        while corner := _CORNER.match(rest, end):
            corners.append((float(corner[1]), float(corner[2])))
            end = corner.end()
        if len(corners) < 3:
            raise ValueError("a FREEHAND needs three corners or more, each as x,y")
        area = polygon(_label(rest[end:]) or number, corners)
    elif box := _BOX.fullmatch(rest):
        left, top, right, bottom = (float(cell.replace(",", ".")) for cell in box.groups()[:4])
        area = Area(
            name=_label(box[5] or "") or number,
            shape=shape,
            x_px=min(left, right),
            y_px=min(top, bottom),
            width_px=abs(right - left),
            height_px=abs(bottom - top),
        )
    else:
        raise ValueError(f"a {shape.upper()} needs its left, top, right and bottom")
    return TimedArea(number, area, *span_ms)


def read_ias(path: Path) -> list[TimedArea]:
    """The lines of an interest area set, in pixels of the screen."""
    if path.stat().st_size > MAX_IAS_BYTES:
        raise InputError(f"{path}: it is over {MAX_IAS_BYTES / 1e6:g} MB. Name an .ias file.")
    numbered: list[TimedArea] = []
    for line, text in enumerate(decode(path.read_bytes())[0].splitlines(), start=1):
        is_header = not numbered and not _IN_AN_AREA.search(text)
        if text.strip() and not text.lstrip().startswith("#") and not is_header:
            try:
                numbered.append(parse_area(text))
            except ValueError as error:
                raise InputError(
                    f"{path}, line {line}: {text.strip()[:80]!r} is no area, as {error}. Mend the "
                    "line, or put # before it."
                ) from None
    if not numbered:
        raise InputError(f"{path}: it holds no areas. Save the interest area set again.")
    return numbered


def _label(text: str) -> str:
    text = " ".join(text.split())
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] == '"' else text


_is_clear = re.compile(r"!V\s+CLEAR", re.IGNORECASE).match


class _Put(NamedTuple):
    """An image or a video that was put on the screen. Without one, the screen was cleared."""

    time_ms: float
    image: str | None = None
    rect: Rect = Rect(0, 0, 0, 0)


def _screen(puts: list[_Put]) -> list[tuple[str, Rect]]:
    """What lies on the screen after these. A later image hides those that it covers."""
    shown: list[_Put] = []
    for before, put in pairwise([_Put(0), *puts]):
        if put.image:
            is_cleared = before.image is None
            shown = [*(old for old in shown if not (is_cleared or _hides(put, old))), put]
    return [(str(put.image), put.rect) for put in shown]


def _hides(new: _Put, old: _Put) -> bool:
    x_px, y_px, width_px, height_px = old.rect
    corners = (x_px, y_px), (x_px + width_px - 1, y_px + height_px - 1)
    is_later = new.time_ms > old.time_ms + AT_ONCE_MS
    return new.rect == old.rect or (is_later and all(new.rect.contains(*c) for c in corners))


class Logged:
    """Adds what the messages say to `scenes`. `ias_files` are the user's, by their names."""

    def __init__(self, scenes: Scenes, sources: list[PartInfo], ias_files: dict[str, Path]) -> None:
        self.scenes, self.sources, self.ias_files = scenes, sources, ias_files
        self.used_files: set[Path] = set()
        self._troubles: dict[str, dict[str, None]] = {}
        self._puts: dict[int, list[_Put]] = defaultdict(list)
        self._parse_area = cache(parse_area)
        self._read_ias = cache(read_ias)
        self._areas_in = cache(lambda path: as_areas(self._read_ias(path)))

    def read(self, messages: pd.DataFrame) -> None:
        trials = self.scenes.trials
        own = messages[
            messages["text"].str.match(r"!V\s+(IAREA|IMGLOAD|CLEAR)|REGION CHAR", case=False)
        ]
        own = own.merge(trials[TRIAL_KEY].reset_index(names="row"), on=TRIAL_KEY)
        for row, logged in own.groupby("row"):
            source = self.sources[int(trials.at[row, "trial_source"])]
            timeline = list(zip(logged["time_ms"], logged["text"], strict=True))
            self._add_areas(row, timeline, source)
            self._add_images(row, timeline, source)
        of_videos = messages[messages["text"].str.match(r"!V\s+VFRAME", case=False)]
        if len(of_videos):
            self._add_videos(of_videos.merge(trials[TRIAL_KEY].reset_index(names="row")))
        self._add_screens()
        for advice, things in self._troubles.items():
            self.scenes.note(advice.format(some(things, 3)))

    def _trouble(self, advice: str, thing: str) -> None:
        self._troubles.setdefault(advice, {})[thing] = None

    def _parsed(self, parse: Callable, text: str, source: PartInfo) -> list:
        try:
            return [parse(text)]
        except ValueError as error:
            advice = "Some messages on areas or images cannot be read, and were left out: {}."
            self._trouble(advice, f"{text[:60]!r} in {source.path.name} ({error})")
            return []

    def _add_areas(self, row: int, timeline: list[tuple[float, str]], source: PartInfo) -> None:
        places, of_files = [], []
        for time_ms, text in timeline:
            match, zero_ms = is_area_message(text), float(np.nan_to_num(time_ms))
            if match and match[1]:
                of_files += self._areas_of_file(match[2].strip().strip('"'), zero_ms, source)
            elif match:
                parsed = self._parsed(self._parse_area, match[2], source)
                places += [place.after(zero_ms) for place in parsed]
        if source.kind == "session":  # Its times are those of its steps, which the phases have.
            places = [TimedArea(place.number, place.area) for place in places]
        words = words_of_characters([text for _, text in timeline])
        for area in (*dict.fromkeys(of_files), *as_areas(places), *words):
            self.scenes.on_screen[row].append(_from_top_left(area, source.gaze_bounds))

    def _areas_of_file(self, name: str, zero_ms: float, source: PartInfo) -> list[Area]:
        path = self.ias_files.get(PureWindowsPath(name).name.casefold())
        path = path or find_beside(source.path.parent, name)
        if not path:
            advice = "The recordings name files of areas that are not beside them: {}."
            self._trouble(f"{advice} Name their folder with --areas.", name)
            return []
        self.used_files.add(path)
        try:
            areas = self._areas_in(path)
        except InputError as error:
            self._trouble("Some files of areas were left out: {}", str(error))
            return []
        if all(area.time_ms is None for area in areas):
            return areas
        return as_areas(place.after(zero_ms) for place in self._read_ias(path))

    def _add_videos(self, messages: pd.DataFrame) -> None:
        """VFRAME has a frame's number, the top left corner, the file, and perhaps a size."""
        logged = messages.join(messages["text"].str.extract(_FRAME)).dropna(subset="time_ms")
        for text in logged.loc[logged["file"].isna(), "text"][:3]:
            self._trouble("Some VFRAME messages cannot be read, and were left out: {}.", text[:60])
        numbers = dict.fromkeys(["frame", "x", "y", "width", "height"], float)
        logged = logged.dropna(subset="file").astype(numbers)
        # Data Viewer counts frames from 1, and some scripts from 0.
        logged["frame"] -= logged.groupby("participant")["frame"].transform("min").clip(upper=1)
        for (row, file), own in logged.groupby(["row", "file"], sort=False):
            source = self.sources[int(self.scenes.trials.at[row, "trial_source"])]
            image = self.scenes.add_image(file.strip('"'), source.path.parent)
            rate_hz = self.scenes.images[image].get("frame_rate_hz", np.nan)
            if np.isnan(rate_hz):
                advice = "The recordings name videos that were not found: {}."
                self._trouble(f"{advice} Name their folder with --images.", image)
            x_px, y_px = to_pixels(source.gaze_bounds, own["x"].to_numpy(), own["y"].to_numpy())
            resized_px = own[["width", "height"]].iloc[0].dropna().tolist()
            if size_px := resized_px or self.scenes.size_px(image):
                rect = Rect(float(x_px[0]), float(y_px[0]), *size_px)
                self._puts[row].append(_Put(own["time_ms"].min(), image, rect))
            phases = self.scenes.phases_of(row)
            order = (phases["onset_ms"].searchsorted(own["time_ms"], "right") - 1).clip(0)
            frames = own[[*TRIAL_KEY, "time_ms", "frame"]].assign(
                phase=phases["phase"].to_numpy()[order],
                image=image,
                video_ms=1000 * own["frame"] / rate_hz,
            )
            has_moved = np.ptp(x_px) or np.ptp(y_px)
            self.scenes.frames.append(frames.assign(x_px=x_px, y_px=y_px) if has_moved else frames)

    def _add_images(self, row: int, timeline: list[tuple[float, str]], source: PartInfo) -> None:
        # What was cleared from the screen by the onset, such as a cue, was not on it.
        cleared = [n for n, (ms, text) in enumerate(timeline) if ms <= 0 and _is_clear(text)]
        for time_ms, text in timeline[max(cleared, default=0) :]:
            match = is_image_message(text)
            if _is_clear(text):
                self._puts[row].append(_Put(time_ms))
            for load in self._parsed(parse_image, match[1], source) if match else ():
                name = decode_message(load.file) if source.kind == "session" else load.file
                self._puts[row] += self._put(time_ms, name, load, source)

    def _put(self, time_ms: float, name: str, load: ImageLoad, source: PartInfo) -> list[_Put]:
        image = self.scenes.add_image(name, source.path.parent)
        if "file" not in self.scenes.images[image]:
            advice = "The recordings name images that were not found: {}."
            self._trouble(f"{advice} Name their folder with --images.", image)
        rect = self._place(load, image, source)
        return [_Put(time_ms, image, rect)] if rect else []

    def _add_screens(self) -> None:
        """Each measured phase shows what was up until shortly before its end."""
        for row, puts in self._puts.items():
            puts.sort(key=lambda put: put.time_ms)
            for phase in self.scenes.phases_of(row).itertuples():
                end_ms = phase.onset_ms + phase.duration_ms
                # Scripts also log a trial's images late, so those count if none is earlier.
                limits_ms = end_ms - min(AT_ONCE_MS, phase.duration_ms / 2), end_ms, np.inf
                screens = (_screen([p for p in puts if not p.time_ms >= ms]) for ms in limits_ms)
                self.scenes.screens[row][phase.Index] = next(filter(None, screens), [])
            self.scenes.shown[row] = [*dict.fromkeys(chain(*self.scenes.screens[row].values()))]
            source = self.sources[int(self.scenes.trials.at[row, "trial_source"])]
            if len(self.scenes.screens[row]) > 1 and source.kind != "session":
                self._trouble(
                    "In the trials of {}, the images change, so each screen is a measured phase. "
                    "To make a trial of each, add --start-message '!V IMGLOAD'.",
                    source.path.name,
                )

    def _place(self, load: ImageLoad, image: str, source: PartInfo) -> Rect | None:
        screen_px = source.resolution_px or self.scenes.resolution_px
        size_px = (
            screen_px if load.anchor == "fill" else load.numbers[2:] or self.scenes.size_px(image)
        )
        is_centred = load.anchor == "center"
        if screen_px is None and (load.anchor == "fill" or (is_centred and not load.numbers)):
            self._trouble("To place {}, give the screen's size with --resolution.", image)
            return None
        if not size_px or min(size_px) <= 0:
            return None
        if load.numbers:
            x, y = to_pixels(source.gaze_bounds, *np.array(load.numbers[:2]))
        else:
            x, y = np.divide(screen_px or (0, 0), 2) * is_centred
        width, height = size_px
        return Rect(
            float(x - is_centred * width / 2), float(y - is_centred * height / 2), width, height
        )


def _from_top_left(area: Area, bounds: tuple[float, ...] | None) -> Area:
    """Move an area as the gaze was moved, where the tracker counted from the centre."""
    if bounds is None or bounds[:2] == (0, 0):
        return area
    diagonal = (area.x_px, area.y_px), (area.x_px + area.width_px, area.y_px + area.height_px)
    xs, ys = to_pixels(bounds, *np.array(area.points_px or diagonal).T)
    moved = polygon(area.name, list(zip(xs.tolist(), ys.tolist(), strict=True)))
    fields = {"x_px", "y_px", "width_px", "height_px", *(["points_px"] if area.points_px else [])}
    return area.model_copy(update=moved.model_dump(include=fields))
