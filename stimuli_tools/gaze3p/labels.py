"""From labels as users write them to candidates that are private or safe."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from stimuli_tools.common.errors import some, warn
from stimuli_tools.gaze3p.design import Design
from stimuli_tools.gaze3p.sampling.pool import Candidate
from stimuli_tools.gaze3p.vocabulary import UNNAMED_SAFE, is_vispr_private, plain
from stimuli_tools.sources.folder import SourceFolder

UNNAMED_PRIVATE = "private"
_UNNAMED = {UNNAMED_PRIVATE: True, UNNAMED_SAFE: False}


@dataclass
class Labelled:
    """What a source says about one image."""

    labels: list[str] = field(default_factory=list)
    is_private: set[bool] = field(default_factory=set)
    """Empty if the labels must tell, and both values if the source contradicts itself."""


def make_candidates(
    images: Mapping[str, Labelled], source: SourceFolder, design: Design
) -> list[Candidate]:
    """Spell labels as the design does, and note the images that stay unclear in `source`."""
    spellings, ids = _spellings(design), _image_ids(list(images))
    known_private, known_safe = set(design.private_labels), set(design.safe_labels)
    candidates, assumed = [], set()
    for file, image in sorted(images.items()):
        labels = dict.fromkeys(spellings.setdefault(plain(each), each) for each in image.labels)
        named = tuple(label for label in labels if label not in _UNNAMED)
        verdicts = image.is_private | {_UNNAMED[label] for label in labels if label in _UNNAMED}
        if not image.is_private and any(a in known_private or is_vispr_private(a) for a in named):
            verdicts.add(True)
        if named and not verdicts:
            assumed |= set(named) - known_safe
            verdicts.add(not known_safe.issuperset(named))
        if len(verdicts) != 1:
            cause = "that are labelled both safe and private" if verdicts else "that have no label"
            source.skipped[cause].append(file)
            continue
        is_private = verdicts.pop()
        if is_private:  # A cat beside a passport is not what makes the image private.
            named = tuple(sorted(named, key=known_safe.__contains__))
        unnamed = UNNAMED_PRIVATE if is_private else UNNAMED_SAFE
        candidates.append(Candidate(ids[file], named or (unnamed,), is_private, file))
    if assumed:
        warn(
            f"Labels that study.toml lacks count as private: {some(sorted(assumed), 20)}. "
            "If some are safe, list them in `safe_categories` under [design]."
        )
    return candidates


def _spellings(design: Design) -> dict[str, str]:
    """A label may be written as the design's id or as its name, in any letter case."""
    labels = (UNNAMED_PRIVATE, UNNAMED_SAFE, *design.private_labels, *design.safe_labels)
    shared = Counter(plain(design.name_of(label)) for label in set(labels))
    by_name = {plain(design.name_of(label)): label for label in labels}
    return {
        **{name: label for name, label in by_name.items() if shared[name] == 1},
        **{plain(label): label for label in labels},
        "safe": UNNAMED_SAFE,
    }


def _image_ids(files: list[str]) -> dict[str, str]:
    """An image's id is its file's bare name or, where several share that, its path."""
    stems = {file: PurePosixPath(file).stem for file in files}
    counts = Counter(stem.casefold() for stem in stems.values())
    return {file: stem if counts[stem.casefold()] == 1 else file for file, stem in stems.items()}
