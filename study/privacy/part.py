"""The ledger and the releases in the upkeep of a study."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from study.folder import Study
from study.parts import StudyPart
from study.sessions.files import is_start_of

if TYPE_CHECKING:  # `status` loads every part, and should not wait for pandas.
    from study.upkeep.copies import Copy
    from study.upkeep.merging import Merge

_RELEASES = "releases"


class Releases(StudyPart):
    """A withdrawal leaves the ledger alone, as the budget stays spent."""

    def merge(self, target: Study, source: Study, outcome: Merge) -> dict[Path, list[Copy]]:
        from study.upkeep.copies import missing_files

        releases = missing_files(source.root / _RELEASES, target.root / _RELEASES)
        return {target.ledger: _ledger(target, source, outcome), target.root / _RELEASES: releases}

    def counting_by_id(self, study: Study, participant: str) -> dict[Path, str]:
        from analysis.privacy.ledger import Ledger, account_of

        charged = set(Ledger(study.ledger).balances()["participant"])
        return {study.ledger: "the privacy ledger"} if account_of(participant) in charged else {}


def _ledger(target: Study, source: Study, outcome: Merge) -> list[Copy]:
    """The ledger only grows. Its receipt is rewritten by each release, and goes with it."""
    from analysis.privacy.ledger import LEDGER_FILE, RECEIPT_FILE

    theirs, ours = source.ledger / LEDGER_FILE, target.ledger / LEDGER_FILE
    if not theirs.exists() or is_start_of(theirs, ours):
        return []
    if ours.exists() and not is_start_of(ours, theirs):
        outcome.problems.append(
            f"{theirs} and {ours} differ, so the cap does not hold for both together. "
            "Release from one folder only."
        )
        return []
    names = [name for name in (LEDGER_FILE, RECEIPT_FILE) if (source.ledger / name).exists()]
    return [(source.ledger / name, target.ledger / name) for name in names]


PART = Releases()
