"""Every name, argument, flag and settings key of each release still works."""

import json
from pathlib import Path

import pytest

from tests.release import surface


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.json")), ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text(encoding="utf-8"))


def call_breaks(old, new):
    """Why a call that suited the `old` parameters could fail, or mean something else."""
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        if name not in now:
            yield f"{name} is gone"
        elif kind != "KEYWORD_ONLY" and now[name][:2] != (place, kind):
            yield f"{name} has moved"
        elif default not in ("required", now[name][2]):
            yield f"the default of {name} is {now[name][2]}, not {default}"
    for name, kind, default in new:
        if default == "required" and "VAR" not in kind and name not in [row[0] for row in old]:
            yield f"{name} is new and required"


def test_the_comparison_of_calls_finds_each_kind_of_break():
    old = surface.parameters(lambda a, b=1, *, c=2: None)
    assert not list(call_breaks(old, surface.parameters(lambda a=0, b=1, d=3, c=2: None)))
    for new in (
        lambda a, b=1: None,
        lambda a, d=0, b=1, *, c=2: None,
        lambda a, *, b=1, c=2: None,
        lambda a, b=2, *, c=2: None,
        lambda a, b=1, *, c=2, d: None,
    ):
        assert list(call_breaks(old, surface.parameters(new)))


def test_names_and_arguments(released):
    now = surface.names(released["modules"])
    assert [name for name in released["names"] if name not in now] == []
    breaks = {name: list(call_breaks(old, now[name])) for name, old in released["names"].items()}
    assert {name: reasons for name, reasons in breaks.items() if reasons} == {}


def test_commands_and_flags(released):
    now, breaks = surface.commands(), []
    for command, options in released["commands"].items():
        for flag, old in options.items():
            new = now[command].get(flag)
            if not (
                new
                and new["values"] in (old["values"], -1)
                and new["required"] <= old["required"]
                and new["repeats"] >= old["repeats"]
                and set(old["choices"]) <= set(new["choices"] or old["choices"])
            ):
                breaks.append(f"{command} {flag}")
        added = {flag: new for flag, new in now[command].items() if flag not in options}
        breaks += [f"{command} {flag}" for flag, new in added.items() if new["required"]]
    assert breaks == []


def test_settings_keys(released):
    assert set(released["settings"]) - set(surface.settings()) == set()
