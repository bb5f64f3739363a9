"""Time as a session feels it: real, hurried, or virtual."""

import time
from typing import Protocol


class Clock(Protocol):
    """Milliseconds since the clock was made."""

    def now_ms(self) -> float: ...

    def sleep(self, duration_ms: float) -> None: ...


class RealClock:
    """The computer's clock, running `speed` times as fast."""

    def __init__(self, speed: float = 1.0) -> None:
        self.speed = speed
        self._origin_s = time.perf_counter()

    def now_ms(self) -> float:
        return (time.perf_counter() - self._origin_s) * 1000 * self.speed

    def sleep(self, duration_ms: float) -> None:
        time.sleep(duration_ms / 1000 / self.speed)


class VirtualClock:
    """A clock that moves only when someone waits, and then at once."""

    def __init__(self) -> None:
        self._now_ms = 0.0

    def now_ms(self) -> float:
        return self._now_ms

    def sleep(self, duration_ms: float) -> None:
        self._now_ms += duration_ms
