"""Numbers as the APA's style writes them."""

import math


def p_value(p: float, name: str = "p") -> str:
    if p > 0.999:
        return f"{name} > .999"
    return f"{name} < .001" if p < 0.001 else f"{name} = {bounded(p, 3)}"


def bounded(value: float, decimals: int = 2) -> str:
    """A number that cannot exceed 1, which therefore has no leading zero."""
    return f"{value:z.{decimals}f}".replace("0.", ".", 1)


def measure(value: float) -> str:
    """A number in any unit, with three significant digits and no exponent."""
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:z.{min(decimals, 8)}f}"


def interval(low: str, high: str, alpha: float) -> str:
    return f"{100 * (1 - alpha):g}% CI [{low}, {high}]"
