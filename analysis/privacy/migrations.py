"""How the privacy settings of an earlier study.toml become today's. The ledger has one format."""

from typing import Any

from stimuli_tools.common.errors import warn

_GONE = {"target": "is_private", "inputs": "encoder"}
"""Keys of ``[analysis.privacy.learning]`` in 0.2.0, each with the one value that is left."""


def migrate_learning(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    for key, value in _GONE.items():
        if values.get(key, value) != value:
            warn(
                f'[analysis.privacy.learning]: {key} is always "{value}" now, so "{values[key]}" '
                "is ignored. Delete that line."
            )
    return {key: value for key, value in values.items() if key not in _GONE}
