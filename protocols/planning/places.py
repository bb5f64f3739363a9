"""A participant's place in the design: their block, list and group."""

from collections import Counter
from collections.abc import Sequence
from itertools import count, product
from typing import NamedTuple


class Place(NamedTuple):
    """`seat` counts from 0 among those with the same block, list and group."""

    block: int = 1
    seat: int = 0
    list_name: str | None = None
    group: str | None = None


def free_place(
    taken: Sequence[Place], n_blocks: int, lists: Sequence[str | None], group: str | None = None
) -> Place:
    """The first free seat in the emptiest block and list: within the group, and then overall."""
    in_group = Counter((each.block, each.list_name) for each in taken if each.group == group)
    in_list = Counter(each.list_name for each in taken)
    in_block = Counter(each.block for each in taken)
    block, list_name = min(
        product(range(1, n_blocks + 1), lists or [None]),
        key=lambda cell: (in_group[cell], in_list[cell[1]], in_block[cell[0]]),
    )
    places, occupied = (Place(block, seat, list_name, group) for seat in count()), set(taken)
    return next(place for place in places if place not in occupied)
