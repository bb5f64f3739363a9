import struct

import numpy as np
import pytest

from analysis.streams import bsor

POSES = np.arange(21.0).reshape(3, 7)


def text(value, length=None):
    return struct.pack("<i", length or len(value.encode())) + value.encode()


def replay_bytes(name):
    """One frame and one missed note, packed as the format's description says."""
    texts = [text(t) for t in ("0.9", "1.29", "17", "p7")] + [name]
    texts += [text(t) for t in ("steam", "XR", "Index", "Knuckles", "ab", "Song", "M", "Expert")]
    settings = text("Standard") + text("") + text("") + struct.pack("<f?4f", 18, 0, 1.75, 0, 0, 1)
    frames = struct.pack("<Bifi21f", 1, 1, 0.5, 90, *POSES.flat)
    notes = struct.pack("<Biiffi", 2, 1, 32108, 0.25, 0, 2)
    rest = struct.pack("<BiBiBi", 3, 0, 4, 0, 5, 0)
    header = struct.pack("<iBB", 0x442D3D69, 1, 0) + b"".join(texts) + struct.pack("<i", 115)
    return header + settings + frames + notes + rest


@pytest.mark.parametrize("length", [None, 5], ids=["bytes", "characters"])
def test_a_name_is_read_however_its_length_was_counted(length):
    replay = bsor.parse(replay_bytes(text("Jö 实验", length)))

    assert (replay.text("player_name"), replay.text("platform")) == ("Jö 实验", "steam")
    assert (replay.info["score"], replay.info["height_m"]) == (115, 1.75)
    assert replay.frames["poses"].tolist() == [POSES.tolist()]
    assert replay.notes[["id", "time_s", "outcome"]].tolist() == [(32108, 0.25, 2)]


def test_a_replay_is_written_as_it_was_but_for_its_notes():
    whole = replay_bytes(text("Jö"))
    replay = bsor.parse(whole)

    without_notes = whole[:-36] + struct.pack("<Bi", 2, 0) + whole[-15:]
    assert bsor.motion_only(replay.info, replay.frames) == without_notes
