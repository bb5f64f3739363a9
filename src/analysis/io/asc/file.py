"""Reads an ASC file from top to bottom, and says where it is damaged."""

import re
import warnings
from collections.abc import Callable
from pathlib import Path

from analysis.io.asc.blocks import Blocks
from analysis.io.asc.chunks import Chunks
from analysis.io.asc.events import EYE_OF_LETTER, KIND_OF_END, KIND_OF_START, EventLines, to_time
from analysis.io.asc.samples import DamagedSampleError
from analysis.io.asc.scan import scan
from analysis.io.assemble import assemble, to_text
from analysis.io.recording import Recording
from stimuli_tools.common.errors import GazelabWarning, InputError

_TABBED_SAMPLE = re.compile(rb"\n\d{1,12}(?:[.,]\d+)? *\t")
_SPACED_SAMPLES = re.compile(rb"(?:\n\d{1,12}(?:[.,]\d+)?(?: +[-\d.,]+){3}(?: [^\n\t]*)?\r?){2}")
_LOOKS_LIKE_DATA = re.compile(
    rb"\S*\d{4}\S*(\t|( +[-\d.,]+){3})|[A-Z]+(\t| [LR] +\d)|MSG\s|[^\0]*\0"
)
_COMMENT_MARKS = (b"#", b";", b"/")


def read_asc(path: Path, *, gzipped: bool) -> Recording:
    chunks, parser = Chunks(path, gzipped=gzipped), _Parser(path)
    for chunk in chunks:
        parser.read(chunk)
    recording = parser.finish()
    if chunks.cut_off is not None:
        left_out = f" ({_quote(chunks.cut_off)})" if chunks.cut_off else ""
        parser.notes["cut off"] = (
            f"{path}, line {parser.n_lines + 1}: the file is cut off here{left_out}. "
            "Everything before that line was read."
        )
    for note in parser.notes.values():
        warnings.warn(note, GazelabWarning, stacklevel=3)
    return recording


class _Parser:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.n_lines = 0
        self.notes: dict[str, str] = {}
        """The first warning of each kind."""
        self._chunk = b""
        self._tabbed: bool | None = None
        self._is_recording = False
        self._header: list[bytes] = []
        self._messages: list[tuple[float, list[bytes]]] = []
        self._inputs: list[tuple[float, str, int]] = []
        self._events = EventLines()
        self._blocks = Blocks(self._note)
        self._open_text: list[bytes] | None = None
        """The lines of the message or header that the next line may continue."""
        self._handlers: dict[bytes, Callable[[list[bytes]], None]] = {
            b"START": self._blocks.start,
            b"END": self._blocks.end,
            b"SAMPLES": self._blocks.describe,
            b"EVENTS": self._blocks.describe,
            b"PUPIL": self._blocks.pupil,
            b"PRESCALER": _check_prescaler,
            b"VPRESCALER": _check_prescaler,
            b"INPUT": self._input,
            b"BUTTON": self._input,
            **dict.fromkeys(KIND_OF_END, self._event),
            **dict.fromkeys(KIND_OF_START, self._event_start),
        }

    def read(self, chunk: bytes) -> None:
        self._chunk = chunk
        if self._tabbed is None and _TABBED_SAMPLE.search(b"\n" + chunk):
            self._tabbed = True
        elif self._tabbed is None and _SPACED_SAMPLES.search(b"\n" + chunk):
            self._tabbed = False
        scanned = scan(chunk, tabbed=self._tabbed is not False)
        self._blocks.begin_chunk(chunk, scanned)
        try:
            for start, end, n_samples in scanned.others.tolist():
                self._pass_samples(n_samples)
                try:
                    self._line(chunk[start:end])
                except ValueError as error:
                    raise self._damaged(start, str(error)) from None
            self._pass_samples(len(scanned.starts))
            self._blocks.read_samples()
        except DamagedSampleError as error:
            raise self._damaged(error.start, str(error)) from None
        self.n_lines += len(scanned.others) + len(scanned.starts)

    def finish(self) -> Recording:
        if not self._is_recording:
            raise InputError(
                f"{self.path}, line 1: the file holds no samples, events or messages. "
                "Copy or convert it again."
            )
        return assemble(
            self.path,
            [to_text(line.lstrip(b"*")) for line in self._header],
            self._blocks.segments,
            self._blocks.table.finish(),
            self._events.finish(),
            [(time_ms, b"\n".join(lines)) for time_ms, lines in self._messages],
            self._inputs,
        )

    def _pass_samples(self, n_samples: int) -> None:
        if n_samples != self._blocks.n_passed:
            self._blocks.n_passed = n_samples
            self._open_text, self._is_recording = None, True

    def _line(self, line: bytes) -> None:
        fields = line.split()
        if not fields:
            return
        if handler := self._handlers.get(fields[0]):
            try:
                handler(fields)
            except ValueError as error:
                self._continue_text(line, str(error))
                return
            self._open_text = None
        elif fields[0] == b"MSG":
            self._open_text = line.split(maxsplit=2)[2:]
            self._messages.append((to_time(fields, 1), self._open_text))
        elif line.startswith(b"**") and not self._messages:
            self._open_text = self._header
            self._header.append(line)
        elif self._open_text is None and line.startswith(_COMMENT_MARKS):
            return
        else:
            self._continue_text(line, "it is no sample, event or message")
        self._is_recording = True

    def _continue_text(self, line: bytes, cause: str) -> None:
        if self._open_text is None or _LOOKS_LIKE_DATA.match(line[:200]):
            raise ValueError(cause)
        self._open_text.append(line)

    def _event(self, fields: list[bytes]) -> None:
        self._events.end(fields, self._blocks.number)
        self._blocks.eyes_of_events.add(EYE_OF_LETTER[fields[1]])

    def _event_start(self, fields: list[bytes]) -> None:
        self._events.start(fields)
        self._blocks.eyes_of_events.add(EYE_OF_LETTER[fields[1]])

    def _input(self, fields: list[bytes]) -> None:
        n_fields = 4 if fields[0] == b"BUTTON" else 3
        if len(fields) != n_fields or not all(f.isdigit() and len(f) < 10 for f in fields[2:]):
            raise ValueError("it lacks its time or its value")
        source = f"button {int(fields[2])}" if fields[0] == b"BUTTON" else "port"
        self._inputs.append((to_time(fields, 1), source, int(fields[-1])))

    def _place(self, start: int) -> str:
        line_number = self.n_lines + self._chunk.count(b"\n", 0, start) + 1
        return f"{self.path}, line {line_number}"

    def _note(self, start: int, text: str) -> None:
        if text not in self.notes:
            self.notes[text] = f"{self._place(start)}: {text}"

    def _damaged(self, start: int, cause: str) -> InputError:
        line = _quote(self._chunk[start : self._chunk.index(b"\n", start)])
        if not self._is_recording:
            return InputError(
                f"{self._place(start)}: this is not an EyeLink recording; it begins with {line}. "
                "Give an EDF file, or an ASC file as edf2asc wrote it."
            )
        return InputError(
            f"{self._place(start)}: the line is damaged, as {cause}: {line}. "
            "Convert the EDF again, or mend or remove the line."
        )


def _check_prescaler(fields: list[bytes]) -> None:
    if fields[1:] != [b"1"]:
        raise ValueError("its numbers are scaled, which edf2asc never does")


def _quote(line: bytes) -> str:
    return repr(" ".join(to_text(line[:100]).split()))
