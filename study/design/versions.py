"""Design versions: the groups of visits that ran under the same conditions.

They are worked out from what the sessions stored, so that sessions from another copy of the study
find their place among them.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from protocols.planning.lists import read_lists
from protocols.planning.planner import Planner
from protocols.storage.journal import Visit
from protocols.storage.records import Conditions
from stimuli_tools.catalogue import CATALOGUE_FILE, load_catalogue
from stimuli_tools.common.cache import cached_text
from stimuli_tools.common.errors import GazelabError, InputError, some
from stimuli_tools.common.files import file_sha256
from stimuli_tools.content import file_name
from stimuli_tools.listed import Originals
from study.design.conditions import conditions_of, current_conditions
from study.design.differences import design_differences
from study.folder import AREAS_FILE, Study
from study.sessions.inventory import (
    SessionJournal,
    is_real,
    real_or_pilots,
    skim_session,
    take_inventory,
)

SCREEN_MEASURES = ("distance_mm", "width_mm", "height_mm")
"""What an operator measures by hand, and so can amend."""
_MOST_CHANGES = 12
_MOST_PEOPLE = 12


@dataclass
class Version:
    """One design, and who had it."""

    number: int
    changes: tuple[str, ...] = ()
    """How it differs from the version before."""
    conditions: list[Conditions] = field(default_factory=list)
    """Several, where sessions of earlier formats each stored only their own part."""
    visits: list[tuple[SessionJournal, Visit]] = field(default_factory=list)

    def differences(self, conditions: Conditions) -> tuple[str, ...]:
        # Conditions that hold the whole lists say all that those with a part of them could.
        whole = [c for c in self.conditions if not any("only" in v for v in c["lists"].values())]
        found = (design_differences(own, conditions) for own in whole or self.conditions)
        return tuple(dict.fromkeys(sentence for each in found for sentence in each))

    @property
    def people(self) -> list[str]:
        """Each ID, with the visits that had this version unless all of them did."""
        numbers: dict[SessionJournal, list[int]] = {}
        for session, visit in self.visits:
            numbers.setdefault(session, []).append(visit.number)
        return [
            session.header.participant
            if len(own) == len(session.visits)
            else f"{session.header.participant} (visit {' and '.join(map(str, own))})"
            for session, own in numbers.items()
        ]


def design_versions(sessions: Iterable[SessionJournal]) -> list[Version]:
    """Group the visits. A version keeps the number that it had when it was first run, if it can."""
    visits = [(session, visit) for session in sessions for visit in session.visits]
    visits.sort(key=lambda pair: (pair[1].design_version, pair[1].began is None, pair[1].began))
    versions: list[Version] = []
    known: dict[str, Version] = {}
    for session, visit in visits:
        conditions = conditions_of(visit, session.folder)
        key = json.dumps(conditions)
        if key not in known:
            version = known[key] = version_for(conditions, versions)
            if not version.conditions:
                version.number = max(version.number, visit.design_version)
                versions.append(version)
            version.conditions.append(conditions)
        known[key].visits.append((session, visit))
    return versions


def version_for(conditions: Conditions, versions: Sequence[Version]) -> Version:
    """The version that has these conditions, or else the next one, which nobody has had yet."""
    for version in reversed(versions):
        if not version.differences(conditions):
            return version
    if not versions:
        return Version(1)
    changes = versions[-1].differences(conditions)
    if len(changes) > _MOST_CHANGES:
        more = f"There are {len(changes) - _MOST_CHANGES} further differences."
        changes = (*changes[:_MOST_CHANGES], more)
    return Version(versions[-1].number + 1, changes)


def describe_versions(versions: Sequence[Version]) -> Iterator[str]:
    """Who had which version, and how it differs from the one before. Of only one, nothing."""
    for version in versions if len(versions) > 1 else ():
        yield f"Design version {version.number}: {some(version.people, _MOST_PEOPLE)}."
        yield from (f"  {change}" for change in version.changes)


def describe_next(upcoming: Version, versions: Sequence[Version], subject: str) -> Iterator[str]:
    """Say what `subject`, such as "The next session", gets, unless the design never changed."""
    if versions and not upcoming.visits:
        before = versions[-1]
        yield (
            f"{subject} gets the new design version {upcoming.number}. It differs from version "
            f"{before.number} ({some(before.people, _MOST_PEOPLE)}):"
        )
        yield from (f"  {change}" for change in upcoming.changes)
    elif len(versions) > 1:
        yield f"{subject} gets design version {upcoming.number}."


def point_to_amend(study: Study, sessions: Iterable[SessionJournal]) -> Iterator[str]:
    """A changed rig.toml may mean that the screen was measured wrongly, and has not moved.

    Likewise, an amended session may mean that rig.toml is still wrong.
    """
    visits = [(s.header.participant, visit) for s in sessions for visit in s.visits]
    for key in SCREEN_MEASURES:
        now_mm = getattr(study.rig.screen, key)
        unamended: dict[str, None] = {}
        amended_from_now: dict[str, float] = {}
        for name, visit in visits:
            stored_mm, true_mm = getattr(visit.screen, key), getattr(visit.true_screen, key)
            if stored_mm == true_mm != now_mm:
                unamended[name] = None
            elif stored_mm == now_mm != true_mm:
                amended_from_now[name] = true_mm
        if unamended:
            yield (
                f"Each session is read with its own screen, and that of {some(unamended)} has "
                f"another {key} than rig.toml. If it was measured wrongly, correct each with "
                f"`gazelab amend STUDY ID {key} {now_mm:g}`."
            )
        if amended_from_now:
            *_, latest_mm = amended_from_now.values()
            yield (
                f"The {key} of {some(amended_from_now)} was amended, and later sessions still get "
                f"{now_mm:g}. If that is wrong for them too, put {latest_mm:g} into rig.toml."
            )


def design_history(study: Study, sessions: Sequence[SessionJournal] | None = None) -> list[str]:
    """The versions so far and the next one. Pilots count only while there is no real session."""
    sessions = take_inventory(study, skim_session).sessions if sessions is None else sessions
    sessions = real_or_pilots(sessions)
    if not sessions:
        return []
    versions = design_versions(sessions)
    lines = list(describe_versions(versions))
    today = _todays_conditions(study)
    if today is None:
        lines.append("Today's design can be compared once its lists and images are in order.")
    else:
        if all(session.header.observer for session in sessions):  # simulate has --rate.
            simulated_hz = versions[-1].conditions[-1]["rig.toml"]["tracker"]["rate_hz"]
            today["rig.toml"]["tracker"]["rate_hz"] = simulated_hz
        subject = "The next session" if is_real(sessions[0]) else "The next pilot session"
        lines += describe_next(version_for(today, versions), versions, subject)
    return [*lines, *point_to_amend(study, sessions)]


def next_design(study: Study, planner: Planner, *, among_real: bool) -> list[str]:
    """The version of the session that is about to begin, among the real ones or the pilots."""
    peers = [s for s in take_inventory(study, skim_session).sessions if is_real(s) == among_real]
    versions = design_versions(peers)
    upcoming = version_for(current_conditions(study, planner), versions)
    lines = list(describe_next(upcoming, versions, "This session"))
    return lines if upcoming.visits else [*lines, *point_to_amend(study, peers)]


def own_design(study: Study, session: SessionJournal) -> list[str]:
    """How the study has changed since a half-done visit began."""
    if session.ended:
        return []
    visit, today = session.visits[-1], _todays_conditions(study)
    changes = design_differences(conditions_of(visit, session.folder), today) if today else []
    lines = [f"  {change}" for change in changes]
    if changes:
        lines.insert(0, "This session goes on with the design that it began with. Since then:")
    screen = visit.true_screen
    if screen != study.rig.screen:
        lines.append(
            f"Set up the screen as it was for this session: {screen.width_px}x{screen.height_px} "
            f"px, {screen.distance_mm:g} mm from the eyes. If that distance was measured wrongly, "
            "correct it with `gazelab amend STUDY ID distance_mm VALUE`."
        )
    return lines


def design_files(study: Study) -> list[Path]:
    """The files beside the sessions that the dataset is made from."""
    lists = [getattr(task, "list", "") for task in study.settings.active_tasks.values()]
    files = [study.stimuli / CATALOGUE_FILE, study.areas_table() or study.root / AREAS_FILE]
    for name in filter(None, lists):
        with suppress(InputError):  # Reading the lists says that it is missing.
            name = Originals(study.root).find(file_name(name))
        files.append(study.root / name)
    return files


def _todays_conditions(study: Study) -> Conditions | None:
    """The stimuli need not be up to date for this. None while a list is half edited.

    Even those of a short list are cached, since reading any list loads pandas.
    """

    def make() -> str:
        from study.running.planning import study_surface

        catalogue = load_catalogue(study.stimuli)
        lists = read_lists(study.settings, study.root, catalogue)
        planner = Planner(study.settings, catalogue, study_surface(study), lists)
        return json.dumps(current_conditions(study, planner))

    try:
        files = [path for path in design_files(study) if path.is_file()]
        hashes = {path.name: file_sha256(path) for path in files}
        inputs = hashes, study.settings.model_dump(mode="json"), study.rig.model_dump(mode="json")
        return json.loads(cached_text(study.cache.pooled("design"), inputs, make))
    except GazelabError:
        return None
