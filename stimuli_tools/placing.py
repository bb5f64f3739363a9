"""Where the items of a screen lie, in whole pixels."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import combinations
from operator import itemgetter
from typing import NamedTuple, cast

import numpy as np

from stimuli_tools.areas import box_of
from stimuli_tools.catalogue import Picture
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.seeds import generator
from stimuli_tools.content import Content, ScreenItem, Surface, file_name, same_file
from stimuli_tools.drawn import PAGE_BREAK, Drawn, ShapeRecipe, TextRecipe, digest, pages_of, render
from stimuli_tools.geometry import Rect, Screen
from stimuli_tools.layout import Placement, Stimulus, cells, centred, fit, grid_for
from stimuli_tools.motion import Motion, Trajectory
from stimuli_tools.text import TextStyle

FONT_SIZE_DEG = 0.7
"""Unless a size is given. A letter is then about a third of a degree wide, as in a book."""
SHAPE_SIZE_DEG = 1.0
_ANY_HEIGHT_PX = 16384
_GAP_SHARE = 0.25
_PAGE_END_SHARE = 0.9
"""How far down the screen a page may reach, which leaves room for a caption."""
_ALIGNMENT = {"left": 0, "centre": 0.5, "right": 1}

_NOTHING = ScreenItem()

Point = tuple[float, float]


class PixelSource(NamedTuple):
    """What an item's pixels come from: a file, or else recipes."""

    item: ScreenItem
    takes_place: bool
    file: str = ""
    box_px: tuple[int, int] | None = None
    """The largest that the file is shown, or None for its own pixels."""
    drawn: tuple[Drawn, ...] = ()
    """A shape, or each page of a text."""


class Arrangement(NamedTuple):
    """A screen's items in their places."""

    pages: tuple[Stimulus, ...] = ()
    """One, unless a text runs over several or there is nothing to show."""
    pictures: Mapping[str, Picture] = {}
    unprepared: Mapping[str, Drawn] = {}
    """The recipes of those pictures that have no file."""


@lru_cache(maxsize=1024)
def sources_of(content: Content, surface: Surface) -> tuple[PixelSource, ...]:
    """A source for each item. That of an empty item has neither a file nor a recipe."""
    items, takes_place = content.all_items, content.takes_place()
    shuffled = [item for item in items if content.shuffle and item.shuffle and not item.follows]
    sources = []
    for item, is_placed in zip(items, takes_place, strict=True):
        source = PixelSource(item, is_placed)
        if item.text.strip():
            moves = is_placed or bool(item.follows) or (len(shuffled) > 1 and item.shuffle)
            source = source._replace(drawn=_text_recipes(item, content, surface, moves=moves))
        elif item.shape:
            source = source._replace(drawn=(_shape_recipe(item, surface),))
        elif not item.is_empty:
            box_px = _box_px(item, content, surface, sum(takes_place) if is_placed else 0)
            source = source._replace(file=item.file, box_px=box_px)
        sources.append(source)
    if sum(len(source.drawn) > 1 for source in sources) > 1:
        raise InputError("two of its texts run over pages. Show each in a step of its own.")
    return tuple(sources)


def arrange(
    content: Content,
    surface: Surface,
    pictures: Mapping[str, Picture],
    seed: int = 0,
    turn: int = 0,
) -> Arrangement:
    """Lay a screen out. A text or a shape that is not among `pictures` is drawn now.

    Parameters
    ----------
    seed
        Deals the items to their places. Screens with as many places are shuffled alike.
    turn
        The target's place, counted round and round, where the shuffle is balanced.
    """
    if content.is_empty:
        return Arrangement()
    sources = sources_of(content, surface)
    recipes = {drawn.id: drawn for source in sources for drawn in source.drawn}
    unprepared = {name: drawn for name, drawn in recipes.items() if name not in pictures}
    pages: list[Stimulus] = []
    paths = (find_picture(pictures, file) for file in content.path_files)
    shown = {path.id: path for path in paths}
    for page in range(max(len(source.drawn) or 1 for source in sources)):
        pieces = [_Piece.of(source, page, pictures) for source in sources]
        shown |= {piece.picture.id: piece.picture for piece in pieces if piece.picture}
        placements = [
            _at_start_of_move(each, shown, surface.screen) if each.motion else each
            for each in _placements(pieces, content, surface, seed, turn)
        ]
        has_box = any(source.box_px for source in sources) or bool(
            content.text and (content.size_px or content.size_deg or content.fit)
        )
        name = _stimulus_id(placements, surface.screen, has_box=has_box)
        lacks_target = content.may_lack_target and not content.target
        pages.append(Stimulus(id=name, placements=tuple(placements), lacks_target=lacks_target))
    return Arrangement(tuple(pages), shown, unprepared)


def overlaps(stimulus: Stimulus, pictures: Mapping[str, Picture]) -> Iterator[str]:
    """Say which items cover each other. What lies within a ring or a frame does not."""
    named = zip(stimulus.area_names(pictures), stimulus.placements, strict=True)
    edges = [(name, each, _edges_px(each, pictures[each.image])) for name, each in named]
    for (lower, below, first), (upper, above, second) in combinations(edges, 2):
        shared = (*map(max, first[:2], second[:2]), *map(min, first[2:], second[2:]))
        if shared[0] >= shared[2] or shared[1] >= shared[3]:
            continue
        pairs = ((below, second), (above, first))
        if not any(each.shape in ("ring", "frame") and shared == inner for each, inner in pairs):
            yield f"the items '{lower}' and '{upper}' overlap"


def find_picture(pictures: Mapping[str, Picture], name: str) -> Picture:
    """The picture of this file, in any letter case."""
    if name in pictures:
        return pictures[name]
    key = name.casefold()
    for picture in pictures.values():
        if picture.id.casefold() == key:
            return picture
    raise InputError(f"{name} has not been prepared. Run `gazelab stimuli` again.")


class _Piece(NamedTuple):
    """An item on one page, with its picture and the size at which that is shown."""

    source: PixelSource
    picture: Picture | None = None
    size_px: tuple[int, int] = (0, 0)

    @classmethod
    def of(cls, source: PixelSource, page: int, pictures: Mapping[str, Picture]) -> "_Piece":
        if source.file:
            picture = find_picture(pictures, source.file)
            if bool(source.item.video) != bool(picture.clip and picture.clip.video_file):
                raise InputError(
                    f"{picture.id} was prepared for another use. Run `gazelab stimuli` again."
                )
            return cls(source, picture, _image_size_px(picture, source))
        if not source.drawn:
            return cls(source)
        drawn = source.drawn[min(page, len(source.drawn) - 1)]
        picture = pictures.get(drawn.id) or render(drawn)[1]
        return cls(source, picture, picture.size_px)

    def rect_at(self, point_px: Point, surface: Surface) -> Rect:
        """Where it lies if its position is this point. It must lie on the screen."""
        item, drawn = self.source.item, self.source.drawn
        width_px, height_px = self.size_px
        x_px, y_px = point_px
        if drawn and isinstance(drawn[0], TextRecipe):
            style = drawn[0].style
            margin_px = _margin_px(style)
            left_px = x_px - margin_px - (width_px - 2 * margin_px) * _ALIGNMENT[item.align]
            top_px = y_px - height_px / 2
            if _starts_at_position(item) or len(drawn) > 1:
                top_px = _first_line_top_px(item, y_px, style, surface) - margin_px
            rect = Rect(round(left_px), round(top_px), width_px, height_px)
        else:
            rect = centred(self.size_px, Rect(round(x_px), round(y_px), 0, 0))
        _check_on_screen(self._description, rect, surface.screen)
        return rect

    @property
    def _description(self) -> str:
        item = self.source.item
        if self.picture and self.source.file:
            return self.picture.id
        return f"the item '{item.name}'" if item.name else f"the {item.shape or 'text'}"


def _placements(
    pieces: list[_Piece], content: Content, surface: Surface, seed: int, turn: int
) -> list[Placement]:
    """Each item has a place. A shuffle deals the items to them anew. The lowest is first."""
    leaders = [piece for piece in pieces if not piece.source.item.follows]
    in_grid = [piece for piece in leaders if piece.source.takes_place]
    centres_px = _centres_px(content, surface, [piece.size_px for piece in in_grid])
    leaders += [_Piece(PixelSource(_NOTHING, takes_place=True))] * (len(centres_px) - len(in_grid))
    places = iter(zip(centres_px, content.names or [""] * len(centres_px), strict=True))
    points_px, place_names = zip(
        *(
            next(places)
            if piece.source.takes_place
            else (_point_px(piece.source.item, content, surface), "")
            for piece in leaders
        ),
        strict=True,
    )
    target = partial(_is_target, pieces=pieces, content=content)
    movable = [
        n for n, piece in enumerate(leaders) if content.shuffle and piece.source.item.shuffle
    ]
    _check_any_shuffle(
        [leaders[n] for n in movable], pieces, [points_px[n] for n in movable], surface
    )
    if content.shuffle == "balanced" and movable:
        first = next((n for n in movable if target(leaders[n])), movable[0])
        order = [n for n in movable if n != first]
        order.insert(turn % len(movable), first)
    else:
        order = generator(seed, "places").permutation(movable).tolist() if movable else []
    dealt = dict(zip(movable, order, strict=True))
    written = {id(piece): number for number, piece in enumerate(pieces)}
    heights = [written.get(id(piece), len(pieces)) for piece in leaders]
    placements: list[tuple[float, Placement]] = []
    led_from = {}
    for number, (point_px, place) in enumerate(zip(points_px, place_names, strict=True)):
        piece = leaders[dealt.get(number, number)]
        if piece.picture:
            move = piece.source.item.move
            motion = Motion(move, point_px) if move else None
            led_from[piece.source.item.name] = point_px, motion, written[id(piece)], heights[number]
            rect = piece.rect_at(point_px, surface)
            name = piece.source.item.name
            if not content.shuffle and place and not (name and content.items):
                name, place = place, ""
            placement = _placement(piece, rect, target(piece), name, place, motion)
            placements.append((heights[number], placement))
    for number, piece in enumerate(pieces):
        item = piece.source.item
        if piece.picture and item.follows and item.follows in led_from:
            leader_px, motion, leaders_number, leaders_height = led_from[item.follows]
            rect = piece.rect_at(_offset_px(item, leader_px, surface.screen), surface)
            # Wherever a shuffle put its leader, it stays below or above that, as it was written.
            height = max(number, leaders_height + 0.5)
            if number < leaders_number:
                height = min(number, leaders_height - 0.5)
            placement = _placement(piece, rect, target(piece), item.name, "", motion)
            placements.append((height, placement))
    return [placement for _, placement in sorted(placements, key=itemgetter(0))]


def _at_start_of_move(
    placement: Placement, pictures: Mapping[str, Picture], screen: Screen
) -> Placement:
    """Put an item at the start of its path, and make sure that it stays on the screen."""
    move, start_px = cast(Motion, placement.motion)
    if move.path:
        move = move.model_copy(update={"path": find_picture(pictures, file_name(move.path)).id})
    corners_px = Trajectory(Motion(move, start_px), pictures, screen).corners_px
    left_px, top_px, *size_px = placement.rect
    for x_px, y_px in (corners_px.min(axis=0), corners_px.max(axis=0)):
        what = f"on its way, the item '{placement.name or placement.shape or placement.image}'"
        _check_on_screen(what, Rect(left_px + x_px, top_px + y_px, *size_px), screen)
    x_px, y_px = corners_px[0].tolist()
    motion = Motion(move, (float(start_px[0] + x_px), float(start_px[1] + y_px)))
    rect = Rect(left_px + x_px, top_px + y_px, *size_px)
    return placement.model_copy(update={"rect": rect, "motion": motion})


def _placement(
    piece: _Piece, rect: Rect, is_target: bool, name: str, place: str, motion: Motion | None
) -> Placement:
    item = piece.source.item
    return Placement(
        image=piece.picture.id if piece.picture else "",
        rect=rect,
        is_target=is_target,
        name=name,
        place=place,
        category=item.category,
        shape=item.shape or "",
        colour=item.colour if piece.source.drawn else "",
        motion=motion,
        clickable=item.clickable,
        follows=item.follows,
    )


def _is_target(piece: _Piece, pieces: Sequence[_Piece], content: Content) -> bool:
    """The item that `target` names, or else the step's own image or text, or the only item."""
    name = piece.source.item.name
    if content.target:
        return any(same_file(content.target, own) for own in (piece.source.file, name))
    if content.image or content.video or content.text:
        return piece is pieces[0]
    return name.casefold() == "target" or (bool(content.items) and len(pieces) == 1)


def _check_any_shuffle(
    movable: Sequence[_Piece],
    pieces: Sequence[_Piece],
    points_px: Sequence[Point],
    surface: Surface,
) -> None:
    """Another participant's shuffle may put any item, with its followers, into any place."""
    shown = [piece for piece in movable if piece.picture]
    distinct = {(piece.size_px, piece.source.item.align): piece for piece in shown}
    names = {piece.source.item.name for piece in shown} - {""}
    followers = [piece for piece in pieces if piece.picture and piece.source.item.follows in names]
    for point_px in points_px:
        for piece in distinct.values():
            piece.rect_at(point_px, surface)
        for piece in followers:
            piece.rect_at(_offset_px(piece.source.item, point_px, surface.screen), surface)


def _stimulus_id(placements: Sequence[Placement], screen: Screen, *, has_box: bool) -> str:
    """A picture's own ID if it is shown plainly. Otherwise a hash tells arrangements apart."""
    if not placements:
        raise InputError("all its items follow one that is empty. Fill that cell.")
    first, recipe = placements[0], []
    for each in placements:
        entry: list[object] = [each.image, *map(int, each.rect), each.is_target]
        entry.append(each.place or each.name)
        if each.category or (each.place and each.name):
            entry += [each.name, each.category]
        if each.motion:
            entry.append(each.motion.move.model_dump_json())
        if each.clickable is not None:
            entry.append(each.clickable)
        recipe.append(tuple(entry))
    if len(placements) > 1:
        return f"{len(placements)}-images@{digest(recipe)}"
    x_px, y_px = screen.centre_px
    size_px = int(first.rect.width_px), int(first.rect.height_px)
    is_centred = first.rect == centred(size_px, Rect(round(x_px), round(y_px), 0, 0))
    has_label = first.name or first.place or first.category or first.clickable is not None
    if is_centred and first.is_target and not (has_label or has_box or first.motion):
        return first.image
    return f"{first.image}@{digest(recipe)}"


def _text_recipes(
    item: ScreenItem, content: Content, surface: Surface, *, moves: bool
) -> tuple[TextRecipe, ...]:
    """A text wraps at the edge of the calibrated area, and is cut into pages if it must be."""
    area, screen = surface.area, surface.screen
    x_px, y_px = _point_px(item, content, surface)
    left, right = x_px - area.x_px, area.x_px + area.width_px - x_px
    room_px = {"left": right, "right": left, "centre": 2 * min(left, right)}[item.align]
    width_px = area.width_px / 3 if moves else max(room_px, area.width_px / 4)
    if item.wrap_deg:
        width_px = _to_px(item.wrap_deg, screen)[0]
    size_px = item.size_px or _to_px(item.size_deg or FONT_SIZE_DEG, screen)[0]
    style = TextStyle(
        size_px=round(np.max(size_px)),
        font=item.font or surface.font,
        bold=item.bold,
        align=item.align,
        line_spacing=item.line_spacing,
        right_to_left=surface.right_to_left,
    )
    ink = item.colour or surface.ink
    marked = TextRecipe(
        item.text.strip(), style, max(1, int(width_px)), ink, surface.background, screen.height_px
    )
    if PAGE_BREAK in item.text and not content.may_turn_pages:
        raise InputError(f"its text has {PAGE_BREAK}, and only keys or a click can turn a page.")
    pages = pages_of(marked, None)
    if not content.may_turn_pages or moves:
        return pages
    if len(pages) == 1:
        lines_px = len(pages[0].passage.lines) * style.pitch_px
        top_px = y_px - (style.pitch_px if _starts_at_position(item) else lines_px) / 2
        if min(top_px, screen.height_px - top_px - lines_px) >= _margin_px(style):
            return pages
    bottom_px = min(area.y_px + area.height_px, _PAGE_END_SHARE * screen.height_px)
    return pages_of(marked, bottom_px - _first_line_top_px(item, y_px, style, surface))


def _starts_at_position(item: ScreenItem) -> bool:
    """Reading then begins where the dot was, however many lines follow."""
    return item.align != "centre" and item.has_position


def _first_line_top_px(item: ScreenItem, y_px: float, style: TextStyle, surface: Surface) -> float:
    if _starts_at_position(item):
        return y_px - style.pitch_px / 2
    return max(surface.area.y_px, _margin_px(style))


def _margin_px(style: TextStyle) -> int:
    """The room around the lines in a text's picture."""
    return math.ceil(style.size_px / 2)


def _shape_recipe(item: ScreenItem, surface: Surface) -> ShapeRecipe:
    size = item.size_px or item.size_deg or SHAPE_SIZE_DEG
    if item.shape == "arrow" and not isinstance(size, tuple):
        size = size, size / 2
    width_px, height_px = np.broadcast_to(size, 2) if item.size_px else _to_px(size, surface.screen)
    size_px = max(1, round(width_px)), max(1, round(height_px))
    if max(size_px) > math.hypot(surface.screen.width_px, surface.screen.height_px):
        _check_on_screen(f"the {item.shape}", Rect(0, 0, *size_px), surface.screen)
    ink = item.colour or surface.ink
    return ShapeRecipe(
        item.shape or "disc", size_px, float(item.angle_deg % 360), ink, surface.background
    )


def _box_px(
    item: ScreenItem, content: Content, surface: Surface, n_places: int
) -> tuple[int, int] | None:
    """`n_places` counts the items that share the grid with it, and is 0 outside the grid."""
    if size := item.size_px or item.size_deg:
        width, height = np.broadcast_to(size, 2) if item.size_px else _to_px(size, surface.screen)
        height = height if isinstance(size, tuple) else _ANY_HEIGHT_PX
        return max(1, round(width)), max(1, round(height))
    has_cells = (content.images or n_places > 1) and not (
        content.positions_px or content.positions_deg
    )
    if item.fit or (n_places and has_cells):
        grid = content.grid or grid_for(n_places) if n_places else (1, 1)
        cell = cells(surface.area, 1, grid)[0]
        return max(1, int(cell.width_px)), max(1, int(cell.height_px))
    return None


def _image_size_px(picture: Picture, source: PixelSource) -> tuple[int, int]:
    own, box, item = picture.size_px, source.box_px, source.item
    size = own if box is None else fit(own, Rect(0, 0, *box))
    if picture.reduced and (box is None or min(size[0] - own[0], size[1] - own[1]) > 1):
        raise InputError(
            f"{picture.id} was prepared for a smaller size. Run `gazelab stimuli` again."
        )
    may_enlarge = item.size_px or item.size_deg or item.fit
    return size if may_enlarge else min(size, own)


def _centres_px(
    content: Content, surface: Surface, sizes_px: Sequence[tuple[int, int]]
) -> list[Point]:
    """The places of the step's positions, or of a grid for items of these sizes."""
    screen = surface.screen
    if content.positions_px:
        return list(content.positions_px)
    if content.positions_deg:
        xs_px, ys_px = screen.to_px(*np.transpose(content.positions_deg))
        return list(zip(xs_px.tolist(), ys_px.tolist(), strict=True))
    if not sizes_px:
        return []
    rows, columns = grid = content.grid or grid_for(len(sizes_px))
    if content.size_px or content.size_deg:
        largest_px = np.max(sizes_px, axis=0)
        step_x, step_y = largest_px + round(_GAP_SHARE * min(largest_px))
    else:
        whole = cells(surface.area, rows * columns, grid)
        step_x = (whole[-1].x_px - whole[0].x_px) / max(1, columns - 1)
        step_y = (whole[-1].y_px - whole[0].y_px) / max(1, rows - 1)
    x_px, y_px = content.point_px(screen)
    return [
        (x_px + (column - (columns - 1) / 2) * step_x, y_px + (row - (rows - 1) / 2) * step_y)
        for row, column in np.ndindex(rows, columns)
    ]


def _point_px(item: ScreenItem, content: Content, surface: Surface) -> Point:
    """An item's own position or the step's. Without either, a text keeps to its side."""
    for each in (item, content):
        if each.position_px or each.position_deg:
            return each.point_px(surface.screen)
    x_px, y_px = surface.screen.centre_px
    shift = _ALIGNMENT[item.align] - 0.5 if item.text else 0
    return x_px + shift * surface.area.width_px, y_px


def _offset_px(follower: ScreenItem, leader_px: Point, screen: Screen) -> Point:
    x_px, y_px = np.add(leader_px, follower.point_px(screen)) - screen.centre_px
    return float(x_px), float(y_px)


def _to_px(size_deg: float | tuple[float, float], screen: Screen) -> tuple[float, float]:
    """The width and height that span this angle, or these two, at the centre of the screen."""
    x_px, y_px = screen.to_px(*np.broadcast_to(size_deg, 2) / 2)
    return 2 * float(x_px) - screen.width_px, 2 * float(y_px) - screen.height_px


def _edges_px(placement: Placement, picture: Picture) -> tuple[float, ...]:
    """Left, top, right and bottom. A text counts with its words, and without its margin."""
    box = placement.rect
    if picture.text:
        box = Rect.around([box_of(word) for word in placement.areas_of(picture)])
    return box.x_px, box.y_px, box.x_px + box.width_px, box.y_px + box.height_px


def _check_on_screen(what: str, rect: Rect, screen: Screen) -> None:
    x_px, y_px, width_px, height_px = rect
    if min(x_px, y_px, screen.width_px - x_px - width_px, screen.height_px - y_px - height_px) < 0:
        raise InputError(
            f"{what} takes {width_px:g}x{height_px:g} px, and does not fit on the screen of "
            f"{screen.width_px}x{screen.height_px} px there. Give it a smaller size_px or "
            "size_deg, or another position."
        )
