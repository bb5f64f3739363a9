"""Files that cannot be read, or only in part, say where and why."""

import gzip
from pathlib import Path

import pytest

from analysis import read_recording
from analysis.io.asc import chunks
from stimuli_tools.common.errors import GazelabWarning, InputError

PLAIN = (Path(__file__).parent / "recordings" / "plain.asc").read_bytes()
SECOND_SAMPLE = b"1002\t  101.0\t  201.0\t  901.0\t..."


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "p01.asc").write_bytes(content)
        return read_recording(tmp_path / "p01.asc")

    return read


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"1002\t  1o1.0\t  201.0\t  901.0\t...", "'1o1.0' is not a number"),
        (b"1002\t  101.0\t  XYZ\t  901.0\t...", "'XYZ' is not a number"),
        (b"1002\t  1.1.0\t  201.0\t  901.0\t...", "'1.1.0' is not a number"),
        (b"1002\t  101.0\t  901.0\t...", "is not a number"),
        (b"1002\t  101.0\t  201.0\t  90", "it has 4 fields, and the others have 5"),
        (b"1002\t  101.0\t  201.0\t  9" + SECOND_SAMPLE, "it has 8 fields"),
        (b"1002\t  101.0\t  201.0\t  901.0\t7", "where the flags should be"),
        (b"1002\t  101.0", "cannot have 2 fields"),
        (SECOND_SAMPLE[1:], "its time does not lie between"),
        (b"9" + SECOND_SAMPLE, "its time does not lie between"),
        (b"x" + SECOND_SAMPLE, "no sample, event or message"),
        (b"\0" * 40, "no sample, event or message"),
        (b"EFIX L   1000\t1004\t6\t  101.0", "EFIX cannot have 4 numbers"),
        (b"EBLINK L 1004\t1000\t6", "its end does not follow its start"),
        (b"EBLINK L 1000\t10x4\t6", "'10x4' is not a number"),
        (b"MSG\tsoon hello", "it has no time"),
    ],
)
def test_a_damaged_line_is_named_and_left_out(read, line, cause):
    with pytest.warns(GazelabWarning, match=r"p01.asc, line 16: the line is damaged") as told:
        recording = read(PLAIN.replace(SECOND_SAMPLE, line))
    assert cause in str(told[0].message)
    assert recording.samples[["time_ms", "left_x"]].to_numpy().tolist() == [
        [1000, 100],
        [1004, 102],
    ]
    assert len(recording.events) == len(read(PLAIN).events)


def samples(times_ms, x=b"101.0"):
    return b"\n".join(b"%d\t%s\t201.0\t901.0\t..." % (time_ms, x) for time_ms in times_ms)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (b"PRESCALER\t10", "line 16: .*scaled"),
        (samples([1002] * 5, b"1o1"), "line 16: .*So are 4 more"),
        (samples(range(500, 540, 2)), "line 16: .*the clock jumps back"),
    ],
)
def test_much_damage_is_refused(read, lines, message):
    with pytest.raises(InputError, match=message):
        read(PLAIN.replace(SECOND_SAMPLE, lines))


@pytest.mark.parametrize("mark", [b"-1.0", b"0.0", b"9999", b"-32768"])
def test_a_number_for_missing_values_is_no_gaze(read, mark):
    lost = b"1002\t%s\t%s\t0.0\t...\nESACC L 1000 1002 4 100 200 %s %s 9 99" % ((mark,) * 4)
    recording = read(PLAIN.replace(SECOND_SAMPLE, lost))
    assert recording.samples["left_x"].isna().tolist() == [False, True, False]
    assert recording.events.query("kind == 'saccade'")["end_x"].isna().all()


@pytest.mark.parametrize("line", [b"\n", b" " * 5000 + b"\n", b"# comment\n"], ids=len)
def test_an_archive_of_idle_lines_is_refused_near_its_start(read, line):
    member = gzip.compress(line * (10**7 // len(line)), compresslevel=6)
    with pytest.raises(InputError, match=r"line \d{3,6}: .*far more blank lines"):
        read(gzip.compress(PLAIN) + member * 1000)  # 10 GB.


@pytest.mark.parametrize(
    "line", [b"x" + SECOND_SAMPLE, b"1002 101.0 201.0", b"END\t", b"EFIX X\t1000"]
)
def test_a_message_does_not_swallow_the_damaged_line_after_it(read, line):
    with pytest.warns(GazelabWarning, match="line 17: the line is damaged"):
        read(PLAIN.replace(SECOND_SAMPLE, b"MSG\t1001 hello\n" + line))


def test_lines_are_counted_across_chunks(read, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 50)
    with pytest.warns(GazelabWarning, match="line 16: "):
        read(PLAIN.replace(SECOND_SAMPLE, b"1002\t  101.0"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"\n \n", "line 1: the file holds no samples"),
        (b"time,x,y\n1,2,3\n", "line 1: this is not an EyeLink recording"),
        (b"\nncols 4\nnrows 6\n1 2 3 4\n5 6 7 8\n", "line 2: this is not an EyeLink recording"),
        (b"\x89PNG\r\n\x1a\n\0\0", "line 1: this is not an EyeLink recording"),
        (PLAIN.decode().encode("utf-16"), "line 1: this is not an EyeLink recording"),
        (PLAIN + b"MSG\t1 " + b"a" * 3_000_000, "line 22: the line goes on for more than"),
        (gzip.compress(PLAIN)[:-8] + bytes(8), "the compressed data is damaged"),
    ],
    ids=["empty", "blank", "table", "map", "picture", "utf-16", "endless", "checksum"],
)
def test_what_is_no_recording_is_refused(read, content, message):
    with pytest.raises(InputError, match=f"p01.asc.*{message}"):
        read(content)


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(InputError, match=r"p02.asc: no such file"):
        read_recording(tmp_path / "p02.asc")
    with pytest.raises(InputError, match="is a folder"):
        read_recording(tmp_path)


def test_too_much_text_is_refused_even_when_compressed(read, monkeypatch):
    monkeypatch.setattr(chunks, "MAX_TEXT_BYTES", 5000)
    with pytest.raises(InputError, match="the most that gazelab reads"):
        read(gzip.compress(PLAIN + b"\n" * 5000))


def test_a_cut_archive_gives_what_is_whole(read):
    stored = gzip.compress(PLAIN, compresslevel=0)
    with pytest.warns(GazelabWarning, match="line 16: the file is cut off"):
        recording = read(stored[: stored.index(SECOND_SAMPLE) + 20])
    assert recording.samples["time_ms"].tolist() == [1000]


def test_a_cut_message_is_left_out_because_its_value_may_be_wrong(read):
    with pytest.warns(GazelabWarning, match="TRIAL_VAR word tr"):
        recording = read(PLAIN[: PLAIN.index(b"tree") + 2])
    assert recording.messages["text"].iloc[-1] == "TRIALID 1"


def test_a_whole_last_sample_needs_no_line_ending(read):
    recording = read(PLAIN[: PLAIN.index(SECOND_SAMPLE)] + SECOND_SAMPLE)
    assert recording.samples["time_ms"].tolist() == [1000, 1002]


def test_a_repeated_time_at_a_low_rate_is_kept_and_reported(read):
    with pytest.warns(GazelabWarning, match="line 17: a time appears twice"):
        recording = read(PLAIN.replace(SECOND_SAMPLE, SECOND_SAMPLE + b"\n" + SECOND_SAMPLE))
    assert recording.samples["time_ms"].tolist() == [1000, 1002, 1002.5, 1004]


def test_an_unnamed_eye_is_reported(read):
    with pytest.warns(GazelabWarning, match="does not say which"):
        assert read(SECOND_SAMPLE + b"\n").eyes == ("left",)
    assert read(b"SFIX R   1002\n" + SECOND_SAMPLE + b"\n").eyes == ("right",)
