import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock

from analysis.privacy import ledger as module
from analysis.privacy.ledger import Ledger
from stimuli_tools.common.errors import InputError


def spend(folder, charges, cap=None):
    return Ledger(folder).spend(
        charges, cap, statistic="count", mechanism="sample", trial_epsilon=1
    )


def test_charges_add_up_to_the_cap_and_no_further(tmp_path):
    for _ in range(10):
        spend(tmp_path, {"a": 0.1, "b": 0.05}, cap=1)
    before = Ledger(tmp_path).file.read_bytes()
    with pytest.raises(InputError, match=r"1 participant.*'a' has spent 1,"):
        spend(tmp_path, {"a": 0.01, "b": 0.01})
    assert Ledger(tmp_path).file.read_bytes() == before
    spend(tmp_path, {"b": 0.25})
    assert Ledger(tmp_path).file.read_bytes().startswith(before)
    balances = Ledger(tmp_path).balances()
    assert balances["releases"].tolist() == [10, 11]
    assert balances["left"].tolist() == pytest.approx([0, 0.25])


def test_the_cap_is_needed_once_and_can_only_be_lowered(tmp_path):
    with pytest.raises(InputError, match="needs a cap"):
        spend(tmp_path / "ledger", {"a": 1})
    assert not (tmp_path / "ledger").exists()
    spend(tmp_path, {"a": 1}, cap=10)
    assert spend(tmp_path, {"a": 1}, cap=5) == (5, 2)
    with pytest.raises(InputError, match="cannot be raised"):
        spend(tmp_path, {"a": 1}, cap=10)


@pytest.mark.parametrize(
    ("first", "second"), [("007", "7"), ("P1", " p1"), ("0", "0.0"), ("10", "10,0")]
)
def test_respelling_an_id_does_not_reset_its_account(tmp_path, first, second):
    spend(tmp_path, {first: 1, "1": 0.1}, cap=1.5)
    with pytest.raises(InputError, match="refused"):
        spend(tmp_path, {second: 1})


def test_releases_at_the_same_time_cannot_overspend(tmp_path):
    def attempt(_):
        try:
            return bool(spend(tmp_path, {"a": 1}, cap=3))
        except InputError:
            return False

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(attempt, range(16))) == 3
    assert len(Ledger(tmp_path).entries()) == 3


def test_a_held_lock_gives_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "LOCK_TIMEOUT_S", 0.05)
    with FileLock(tmp_path / "ledger.lock"), pytest.raises(InputError, match="another release"):
        spend(tmp_path, {"a": 1}, cap=3)


def test_the_whole_entry_is_forced_to_the_disk(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(Ledger(tmp_path).file.read_bytes()))
    spend(tmp_path, {"a": 1}, cap=3)
    assert json.loads(synced[-1])["charges"] == {"a": 1}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda line: line[:40], "line 1: it is damaged"),
        (lambda line: line.rstrip(), "line 1: it is damaged"),
        (lambda line: line + b"\xff\xfe\0\n", "line 2: it is damaged"),
        (lambda line: line.replace(b'"a":1', b'"a":-1'), "charges.a is -1"),
        (lambda line: line.replace(b'"format_version":1', b'"format_version":2'), "Upgrade"),
    ],
)
def test_a_ledger_that_cannot_be_read_refuses_every_release(tmp_path, damage, message):
    spend(tmp_path, {"a": 1}, cap=3)
    file = Ledger(tmp_path).file
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(InputError, match=message):
        spend(tmp_path, {"a": 1}, cap=3)
