"""The table of mechanisms, and how users write one: ``mask+smoothing:window_s=0.2``."""

import re
from pathlib import Path

from analysis.streams.mechanisms.base import Composite, Mechanism, Unchanged
from analysis.streams.mechanisms.body_ldp import BodyLdp
from analysis.streams.mechanisms.kaleido import Kaleido
from analysis.streams.mechanisms.mask import Mask
from analysis.streams.mechanisms.space import Gaussian, Spatial
from analysis.streams.mechanisms.timing import Smoothing, Temporal
from analysis.streams.tracks import Kind
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest, validate

MECHANISMS: dict[str, type[Mechanism]] = {
    mechanism.name: mechanism
    for mechanism in (Unchanged, Gaussian, Spatial, Temporal, Smoothing, Kaleido, BodyLdp, Mask)
}


def parse_mechanism(text: str, kind: Kind, mask: Path | None = None) -> Mechanism:
    """Build a mechanism for one stream. `mask` is the file that ``mask`` stands for."""
    stages = [_parse_stage(stage, kind, mask) for stage in re.split(r"\+(?!\d)", text)]
    return stages[0] if len(stages) == 1 else Composite(stages=tuple(stages))


def parse_mechanisms(
    gaze: str | None, body: str | None, mask: Path | str | None = None
) -> dict[Kind, Mechanism]:
    """Build the mechanism of each stream that has one."""
    texts: dict[Kind, str | None] = {"gaze": gaze, "body": body}
    file = None if mask is None else Path(mask)
    return {k: parse_mechanism(text, k, file) for k, text in texts.items() if text is not None}


def _parse_stage(text: str, kind: Kind, mask: Path | None) -> Mechanism:
    name, _, listed = (part.strip() for part in text.casefold().partition(":"))
    place = f"The {kind} mechanism '{text.strip()}'"
    offered = {key: model for key, model in MECHANISMS.items() if kind in model.kinds}
    if name not in offered:
        raise InputError(f"{place} does not exist. {suggest(name, offered)}")
    parameters: dict[str, object] = {"file": mask} if offered[name] is Mask else {}
    for item in listed.split(",") if listed else ():
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals or key in parameters:
            names = ", ".join(field for field in offered[name].model_fields if field != "file")
            raise InputError(
                f"{place}: write each parameter once, as name=value, with a point for decimals. "
                f"It takes: {names or 'nothing'}."
            )
        parameters[key] = value
    mechanism = validate(offered[name], parameters, place)
    try:
        mechanism.check(kind)
    except ValueError as error:
        option = getattr(error, "option", None)
        raise InputError(f"{place}: {str(error).rstrip('.')}.", option=option) from None
    return mechanism
