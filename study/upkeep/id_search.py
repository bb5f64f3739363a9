"""Searching any file for a participant's ID, to tell what a withdrawal has left."""

import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq
from markupsafe import escape

from stimuli_tools.common.files import safe_name

MAX_BYTES = 2 << 30
"""Of one file, unpacked. A longer one counts as a mention, to be safe."""
_CHUNK_BYTES = 4 << 20
_OVERLAP_BYTES = 2048
_PICTURES = (".jpg", ".jpeg", ".png", ".gif", ".webp", ".bmp", ".tif", ".tiff")


class IdSearch:
    """Finds an ID as a word of its own, in any letter case: P1 is not found in P10."""

    def __init__(self, participant: str, *former_ids: str) -> None:
        self.participant, forms = participant, set()
        for name in (participant, *former_ids):
            forms |= {name, safe_name(name), json.dumps(name)[1:-1]}
            forms |= {str(escape(name)), name.replace('"', '""')}
        plain, wide = set(), set()
        for form in forms:
            wide.add(form.encode("utf-16-le").lower())
            for encoding in ("utf-8", "cp1252"):
                with suppress(UnicodeEncodeError):
                    plain.add(form.encode(encoding).lower())
        # The ID stands first in each pattern, which lets the search skip ahead.
        self._patterns = [
            re.compile(rb"%s(?<![a-z0-9]%s)(?<!\d\.%s)(?![a-z0-9]|\.\d)" % ((re.escape(form),) * 3))
            for form in plain
        ] + [
            re.compile(rb"%s(?<![a-z0-9]\0%s)(?![a-z0-9]\0)" % ((re.escape(form),) * 2))
            for form in wide
            if len(form) > 2
        ]

    def in_name(self, name: str) -> bool:
        return self._in_bytes(name.encode(errors="replace"))

    def in_file(self, path: Path) -> bool:
        """A file that cannot be searched to its end counts as a mention."""
        if path.suffix.lower() in _PICTURES:
            return False
        try:
            return any(map(self._in_bytes, _pieces(path)))
        except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile, pa.ArrowException):
            return True

    def _in_bytes(self, content: bytes) -> bool:
        lower = content.lower()
        return any(pattern.search(lower) for pattern in self._patterns)


def _pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        signature = file.read(4)
        file.seek(0)
        if signature == b"PK\x03\x04":  # Such as a workbook or a Word document.
            with zipfile.ZipFile(file) as archive:
                yield "\n".join(archive.namelist()).encode()
                for name in archive.namelist():
                    yield from _chunks(archive.open(name))
        elif signature == b"PAR1":
            yield from _texts_of_parquet(file)
        else:
            yield from _chunks(
                gzip.GzipFile(fileobj=file) if signature[:2] == b"\x1f\x8b" else file
            )


def _chunks(stream: "IO[bytes] | gzip.GzipFile") -> Iterator[bytes]:
    tail = b""
    for _ in range(MAX_BYTES // _CHUNK_BYTES):
        chunk = stream.read(_CHUNK_BYTES)
        if not chunk:
            return
        yield tail + chunk
        tail = chunk[-_OVERLAP_BYTES:]
    raise EOFError


def _texts_of_parquet(file: IO[bytes]) -> Iterator[bytes]:
    parquet = pq.ParquetFile(file)
    names = [column.path for column in parquet.schema if column.physical_type == "BYTE_ARRAY"]
    for batch in parquet.iter_batches(columns=names):
        for column in batch.columns:
            yield "\n".join(map(str, column.unique().to_pylist())).encode()
