"""Telling a mended typo from another text, and an edited row of a list from another item."""

import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import starmap

from protocols.storage.records import Value

Cells = Mapping[str, Value]

_SAME_ITEM = 0.8
"""The least share of matching letters in all that a cell shows."""
_LONG_WORD_CHARS = 9
"""From this length on, a misspelt word may have two wrong letters, and not only one."""
_NEGATIONS = {"no", "not", "never"}
_FILLERS = {
    *("a", "an", "the", "this", "that", "it", "is", "was", "are", "were", "do", "did", "you"),
    *("to", "of", "in", "please", "how", "picture", "image"),
}
"""The only words that may come or go. Any other might turn the meaning round, in any language."""
_WORD_OR_SYMBOL = re.compile(r"\w+(?:['’-]\w+)*|[^\w\s.,;:!?¿¡'’\"“”()]")
_FILE_NAME = re.compile(r".*\.[A-Za-z][A-Za-z0-9]{1,3}")


def cell_text(cell: Value) -> str:
    """A cell is 2 or 2.0 or "2", by what else stands in its column. All are the same."""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return "" if cell is None else str(cell)


def means_the_same(earlier: str, later: str) -> bool:
    """Whether words were only respelled, or fillers such as "the" added or dropped."""
    old, new = (_WORD_OR_SYMBOL.findall(text.casefold()) for text in (earlier, later))
    for change, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        gone, come = old[a:b], new[c:d]
        if change == "equal" or _FILLERS.issuperset(gone + come):
            continue
        if change != "replace" or not _NEGATIONS.isdisjoint(gone + come):
            return False
        pairs = zip(gone, come, strict=True) if len(gone) == len(come) else None
        # Where the number of words differs, a blank was missing or too many.
        if not all(starmap(_is_respelled, pairs or [("".join(gone), "".join(come))])):
            return False
    return True


@cache
def sentences_naming(keys: tuple[str, ...], texts: tuple[str, ...]) -> str:
    """Those sentences of the texts that say what these keys are for."""
    wanted = {key.casefold() for key in keys}
    sentences = (sentence for text in texts for sentence in re.split(r"[.!?\n]", text))
    return ". ".join(s for s in sentences if wanted & set(re.findall(r"\w+", s.casefold())))


def item_columns(rows: Sequence[Cells], used: Sequence[str]) -> list[str]:
    """Of the columns that steps use, those that tell the items apart: files and varied texts.

    Durations, positions and answer keys are not among them.
    """
    found = []
    for column in used:
        texts = [cell for row in rows if isinstance(cell := row.get(column), str)]
        is_varied = len(set(texts)) > len(rows) / 2 and max(map(len, texts)) > 1
        if is_varied or any(map(_FILE_NAME.fullmatch, texts)):
            found.append(column)
    return [column for column in found if column not in ("kind", "list")]


def is_same_item(earlier: Cells, later: Cells, columns: Sequence[str]) -> bool:
    """Whether two rows of one list have the same files and, but for a typo, the same texts."""
    if not columns or earlier.get("list") != later.get("list"):
        return False
    pairs = ((cell_text(earlier.get(name)), cell_text(later.get(name))) for name in columns)
    return all(old == new or _is_typo_fix(old, new) for old, new in pairs)


def _is_typo_fix(old: str, new: str) -> bool:
    if _FILE_NAME.fullmatch(old) or re.findall(r"\d+", old) != re.findall(r"\d+", new):
        return False
    matcher = SequenceMatcher(None, old.casefold(), new.casefold(), autojunk=False)
    is_close = matcher.quick_ratio() >= _SAME_ITEM and matcher.ratio() >= _SAME_ITEM
    return is_close and means_the_same(old, new)


def _is_respelled(old: str, new: str) -> bool:
    """Whether letters were swapped, or one is wrong. Two words of opposite meaning seldom pass."""
    # In numbers, symbols and scripts without capitals, such as Chinese, one character is a word.
    if not all(char.islower() or char in "'’-" for char in old + new):
        return False
    if sorted(old) == sorted(new):
        return True
    changes = SequenceMatcher(None, old, new).get_opcodes()
    n_wrong = sum(max(b - a, d - c) for change, a, b, c, d in changes if change != "equal")
    # Opposites often differ only in their beginning: typical and atypical, increase and decrease.
    return old[0] == new[0] and n_wrong <= (2 if len(old) >= _LONG_WORD_CHARS else 1)
