"""What every driver shares: the scenes' figures, a clock, and the line of JSON that it ends with.

The peers have Z up. Lengths are in metres.
"""

import json
import os
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

Triple = tuple[float, float, float]

GRAVITY = 9.81
WATER_DENSITY = 1000.0
DAM_TANK: Triple = (2.0, 1.0, 1.5)
DAM_COLUMN: Triple = (0.5, 1.0, 1.0)
# The share of the water that is behind the front.
FRONT_SHARE = 0.999


class Clock:
    """Adds up the wall time and the number of solver steps."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.steps = 0

    def add(self, started: float) -> None:
        self.seconds += time.perf_counter() - started
        self.steps += 1

    @contextmanager
    def step(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.add(started)


def finish(peer: str, clock: Clock, figures: dict[str, float]) -> NoReturn:
    """Ends the process at once, since some peers print or crash while they shut down."""
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    result = {"peer": peer, "seconds": clock.seconds, "steps": clock.steps, "megabytes": megabytes}
    print("\n" + json.dumps(result | {"figures": figures}), flush=True)
    os._exit(0)
