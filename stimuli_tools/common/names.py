"""A user's column that has one of our names keeps its values, under the prefix ``var_``."""

from collections.abc import Collection


def free_names(
    names: Collection[str], ours: Collection[str], others: Collection[str] = ()
) -> dict[str, str]:
    """A new name for each of `names` that is one of `ours`. None is among the `others`."""
    renamed: dict[str, str] = {}
    taken = {*names, *ours, *others}
    for name in (name for name in names if name in ours):
        renamed[name] = name
        while renamed[name] in taken:
            renamed[name] = f"var_{renamed[name]}"
        taken.add(renamed[name])
    return renamed
