"""A file as chunks of whole lines, so that memory follows the data and not the text."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from stimuli_tools.common.errors import InputError

CHUNK_BYTES = 2**21
MAX_LINE_BYTES = 2**20
MAX_TEXT_BYTES = 4 * 10**9

_PLAINLY_WHOLE = re.compile(rb"END\s+[\d.]+\s.*|MSG\s+[\d.]+\s+TRIAL_RESULT\s+-?\d+\s*|.*\r|\s*")


class EndlessLineError(Exception):
    """The line after the last chunk is longer than any in a recording."""


class Chunks:
    """Iterates over a file. Afterwards, `cut_off` is the broken end that was left out, if any."""

    def __init__(self, path: Path, *, gzipped: bool) -> None:
        self.path = path
        self.gzipped = gzipped
        self.cut_off: bytes | None = None

    def __iter__(self) -> Iterator[bytes]:
        self._check_size(self.path.stat().st_size)
        chunk = rest = b""
        n_bytes = 0
        with gzip.open(self.path) if self.gzipped else self.path.open("rb") as file:
            for block in self._blocks(file):
                text = block if n_bytes else block.removeprefix(codecs.BOM_UTF8)
                n_bytes += len(block)
                self._check_size(n_bytes)
                if end := text.rfind(b"\n") + 1:
                    chunk, rest = b"".join([rest, memoryview(text)[:end]]), b""
                    yield chunk
                rest += text[end:]
                if len(rest) > MAX_LINE_BYTES and rest.endswith(b"\0"):
                    rest = rest.rstrip(b"\0") + b"\0"
                if len(rest) > MAX_LINE_BYTES:
                    raise EndlessLineError
        rest = rest.rstrip(b"\0")  # What a disk holds after a power cut.
        if chunk and not _is_whole(rest, chunk):
            self.cut_off = rest
        elif rest:
            yield rest + b"\n"

    def _blocks(self, file: io.BufferedIOBase) -> Iterator[bytes]:
        block = bytearray()
        try:
            while piece := file.read1(CHUNK_BYTES):
                if not block and len(piece) == CHUNK_BYTES:
                    yield piece
                    continue
                block += piece
                if len(block) >= CHUNK_BYTES:
                    yield bytes(block)
                    block.clear()
        except EOFError:
            self.cut_off = b""
        except (zlib.error, gzip.BadGzipFile) as error:
            raise InputError(
                f"{self.path}: the compressed data is damaged ({error}). Copy the file again."
            ) from None
        yield bytes(block)

    def _check_size(self, n_bytes: int) -> None:
        if n_bytes > MAX_TEXT_BYTES:
            raise InputError(
                f"{self.path}: it holds more than {MAX_TEXT_BYTES / 1e9:g} GB of text, which is "
                "the most that gazelab reads. Split it before a START line."
            )


def _is_whole(line: bytes, before: bytes) -> bool:
    """Judge a last line that has no line ending, by the last earlier line of its kind."""
    if _PLAINLY_WHOLE.fullmatch(line):
        return True
    if line.startswith(b"MSG"):
        return False
    keyword = line.split()[0]
    for earlier in reversed(before.splitlines()):
        if earlier[:1].isdigit() if line[:1].isdigit() else earlier.split()[:1] == [keyword]:
            return _outline(line) == _outline(earlier)
    return False


def _outline(line: bytes) -> tuple[int, int]:
    """Count the fields and measure the last, which edf2asc pads to a fixed width."""
    return len(line.split()), len(line.rstrip().rpartition(b"\t")[2])
