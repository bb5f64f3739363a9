"""Reads an ASC file from top to bottom, and says where it is damaged."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from analysis.io.asc.blocks import Blocks, to_time
from analysis.io.asc.chunks import Chunks, EndlessLineError
from analysis.io.asc.events import EventLines
from analysis.io.asc.scan import DamagedLineError, Lines, line_at, scan
from analysis.io.assemble import SampleTable, assemble, to_text
from analysis.io.recording import Recording
from analysis.io.segments import PAUSE_MS
from stimuli_tools.common.errors import InputError, Note

_TABBED_SAMPLE = re.compile(rb"\n\d{1,12}(?:[.,]\d+)? *\t")
_SPACED_SAMPLES = re.compile(rb"(?:\n\d{1,12}(?:[.,]\d+)?(?: +[-\d.,]+){3}(?: [^\n\t]*)?\r?){2}")
_LOOKS_LIKE_DATA = re.compile(rb"\S*\d{4}\S*\t|[A-Z]+\t|[SE](FIX|SACC|BLINK)\b|MSG\d|[^\0]*\0")
_NUMBERS = re.compile(rb"\s*(\d{1,12})[\d.,]*(\s+[-\d.,]+){2}")
_CALIBRATION_OUTPUT = re.compile(rb">>>.*|\s[-+\d.,e \r]+")
_SHORT_LINE_BYTES = 32
MAX_DAMAGED_LINES, MAX_DAMAGED_SHARE = 3, 0.02
"""A file with more damaged lines than both of these is refused."""
MAX_IDLE_BYTES = 4_000_000
"""Of blank lines, comments and further lines of messages, beyond what its data accounts for."""
MAX_MESSAGES = 3_000_000
_REMEDY = "Convert the EDF again, or mend the line."
_COMMENT_MARKS = (b"#", b";", b"/")


def read_asc(path: Path, note: Note, *, gzipped: bool) -> Recording:
    chunks, parser = Chunks(path, gzipped=gzipped), _Parser(path)
    try:
        for chunk in chunks:
            parser.read(chunk)
    except EndlessLineError:
        raise InputError(
            f"{path}, line {parser.n_lines + 1}: the line goes on for more than a megabyte, so the "
            "file is damaged or is not an EyeLink recording. Copy or convert it again."
        ) from None
    recording = parser.finish()
    if chunks.cut_off is not None:
        left_out = f" ({_quote(chunks.cut_off)})" if chunks.cut_off else ""
        parser.notes["cut off"] = (
            f"{path}, line {parser.n_lines + 1}: the file is cut off here{left_out}. "
            "Everything before that line was read."
        )
    for text in parser.notes.values():
        note(text)
    return recording


class _Parser:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.n_lines = self._n_scanned = 0
        self.notes: dict[str, str] = {}
        """The first warning of each kind."""
        self._chunk = b""
        self._tabbed: bool | None = None
        self._is_recording = False
        self._header: list[bytes] = []
        self._messages: list[tuple[float, list[bytes]]] = []
        self._inputs: list[tuple[float, str, int]] = []
        self._events = EventLines()
        table = SampleTable(path.stat().st_size // _SHORT_LINE_BYTES)
        self._blocks = Blocks(table, self._note, self._skip)
        self._n_damaged = 0
        self._first_damage: tuple[tuple[float, int], str] = (np.inf, 0), ""
        """Where the first damaged line lies, and what is wrong with it."""
        self._idle_bytes = 0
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
        }

    def read(self, chunk: bytes) -> None:
        self._chunk = chunk
        if self._tabbed is None and _TABBED_SAMPLE.search(b"\n" + chunk):
            self._tabbed = True
        elif self._tabbed is None and _SPACED_SAMPLES.search(b"\n" + chunk):
            self._tabbed = False
        samples, events, others = scan(chunk, tabbed=self._tabbed is not False)
        self._n_scanned = self.n_lines + len(samples.starts) + len(events.starts) + len(others)
        self._idle_bytes -= 2 * _SHORT_LINE_BYTES * (len(samples.starts) + len(events.starts))
        try:
            starts = self._events.read(chunk, events, self._skip)
            self._blocks.eyes_of_events = self._events.eyes
            numbers = self._read_others(samples, others)
            self._events.place(np.array(numbers)[others.searchsorted(starts)])
        except DamagedLineError as error:
            raise InputError(f"{self._damage(error.start, str(error))}. {_REMEDY}") from None
        self.n_lines = self._n_scanned

    def _read_others(self, samples: Lines, others: np.ndarray) -> list[int]:
        """Return the number of the open segment before each of these lines, and after the last."""
        self._blocks.begin_chunk(self._chunk, samples)
        numbers, expected = [self._blocks.number], 0
        for start, n_passed in zip(
            others.tolist(), samples.starts.searchsorted(others), strict=True
        ):
            if start != expected:
                self._open_text, self._is_recording = None, True
            line = line_at(self._chunk, start)
            self._blocks.n_passed, expected = n_passed, start + len(line) + 1
            try:
                self._line(line)
            except ValueError as error:
                if not self._is_recording:
                    raise self._foreign(start) from None
                if line.startswith((b"PRESCALER", b"VPRESCALER")):  # It scales all later numbers.
                    raise DamagedLineError(start, str(error)) from None
                self._skip(start, str(error), 1)
                self._open_text = None
            if self._idle_bytes > MAX_IDLE_BYTES or len(self._messages) > MAX_MESSAGES:
                raise InputError(
                    f"{self._place(start)}: up to here it holds far more blank lines or text than "
                    "any recording. Copy or convert it again."
                )
            numbers.append(self._blocks.number)
        if expected != len(self._chunk):
            self._open_text, self._is_recording = None, True
        self._blocks.n_passed = len(samples.starts)
        self._blocks.read_samples()
        return numbers

    def finish(self) -> Recording:
        if not self._is_recording:
            raise InputError(
                f"{self.path}, line 1: the file holds no samples, events or messages. "
                "Copy or convert it again."
            )
        if self._n_damaged:
            self._check_damage(self.n_lines)
            others = f", as were {self._n_damaged - 1} more" if self._n_damaged > 1 else ""
            self.notes["damage"] = f"{self._first_damage[1]}. It was left out{others}."
        return assemble(
            self.path,
            [to_text(line.lstrip(b"*")) for line in self._header],
            self._blocks.segments,
            self._blocks.table.finish(),
            self._events.finish(self._blocks.table.marks),
            [(time_ms, b"\n".join(lines)) for time_ms, lines in self._messages],
            self._inputs,
        )

    def _line(self, line: bytes) -> None:
        fields = line.split()
        is_message = fields[:1] == [b"MSG"]
        self._idle_bytes += -_SHORT_LINE_BYTES if is_message else len(line) + _SHORT_LINE_BYTES
        if not fields:
            return
        if handler := self._handlers.get(fields[0]):
            try:
                handler(fields)
            except ValueError as error:
                self._continue_text(line, str(error))
                return
            self._open_text = None
        elif is_message:
            self._open_text = line.split(maxsplit=2)[2:]
            self._messages.append((to_time(fields), self._open_text))
        elif line.startswith(b"**") and not self._messages:
            self._open_text = self._header
            self._header.append(line)
        elif self._open_text is None and self._says_nothing(line):
            return
        else:
            self._continue_text(line, "it is no sample, event or message")
        self._is_recording = True

    def _says_nothing(self, line: bytes) -> bool:
        """A comment, or calibration output between segments whose message has been removed."""
        is_calibration = not self._blocks.is_open and _CALIBRATION_OUTPUT.fullmatch(line)
        return line.startswith(_COMMENT_MARKS) or bool(is_calibration)

    def _continue_text(self, line: bytes, cause: str) -> None:
        """A message may go on for several lines, but must not swallow damaged data."""
        if self._open_text is None or _LOOKS_LIKE_DATA.match(line[:200]):
            raise ValueError(cause)
        numbers = _NUMBERS.match(line[:200])
        in_segment = self._blocks.number and self._messages
        if in_segment and numbers and abs(int(numbers[1]) - self._messages[-1][0]) < PAUSE_MS:
            raise ValueError(cause)
        self._open_text.append(line)

    def _input(self, fields: list[bytes]) -> None:
        n_fields = 4 if fields[0] == b"BUTTON" else 3
        if len(fields) != n_fields or not all(f.isdigit() and len(f) < 10 for f in fields[2:]):
            raise ValueError("it lacks its time or its value")
        source = f"button {int(fields[2])}" if fields[0] == b"BUTTON" else "port"
        self._inputs.append((to_time(fields), source, int(fields[-1])))

    def _place(self, start: int) -> str:
        line_number = self.n_lines + self._chunk.count(b"\n", 0, start) + 1
        return f"{self.path}, line {line_number}"

    def _note(self, start: int, text: str) -> None:
        if text not in self.notes:
            self.notes[text] = f"{self._place(start)}: {text}"

    def _foreign(self, start: int) -> InputError:
        return InputError(
            f"{self._place(start)}: this is not an EyeLink recording; it begins with "
            f"{_quote(line_at(self._chunk, start))}. Give an EDF, or an ASC as edf2asc wrote it."
        )

    def _skip(self, start: int, cause: str, n_lines: int) -> None:
        self._n_damaged += n_lines
        # Events are read ahead of the other lines, so the first to be told need not be the first.
        order = (self.n_lines, start)
        if order < self._first_damage[0]:
            self._first_damage = order, self._damage(start, cause)
        # Damage may be thick in one place, so the share so far counts only in a long file.
        self._check_damage(max(self._n_scanned, 100_000))

    def _check_damage(self, n_lines: int) -> None:
        if self._n_damaged > max(MAX_DAMAGED_LINES, MAX_DAMAGED_SHARE * n_lines):
            raise InputError(
                f"{self._first_damage[1]}. So are {self._n_damaged - 1} more, which is too many "
                "to leave out. Convert the EDF again."
            )

    def _damage(self, start: int, cause: str) -> str:
        line = _quote(line_at(self._chunk, start))
        return f"{self._place(start)}: the line is damaged, as {cause}: {line}"


def _check_prescaler(fields: list[bytes]) -> None:
    if fields[1:] != [b"1"]:
        raise ValueError("its numbers are scaled, which edf2asc never does")


def _quote(line: bytes) -> str:
    return repr(" ".join(to_text(line[:100]).split()))
