"""A time limit, shared out among the fits."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

FITTING_SHARE = 0.8
SEARCH_SHARE = 0.3
FOLDS_SHARE_BEFORE_A_REFIT = 0.6


class Budget:
    def __init__(self, time_limit: float | None, started: float) -> None:
        self.deadline = time_limit and started + time_limit * FITTING_SHARE

    @property
    def is_spent(self) -> bool:
        return is_past(self.deadline)

    @contextmanager
    def share(self, share: float) -> Iterator[None]:
        whole, now = self.deadline, time.time()
        self.deadline = whole and now + (whole - now) * share
        yield
        self.deadline = whole

    def for_folds(self, is_refit: bool) -> AbstractContextManager[None]:
        return self.share(FOLDS_SHARE_BEFORE_A_REFIT if is_refit else 1)

    def until(self, fits_left: int, slots: int) -> float | None:
        """For the next fit. It may overdraw its share, as most stop early."""
        if not self.deadline:
            return None
        now = time.time()
        return now + (self.deadline - now) * min(1, 1.5 / math.ceil(fits_left / slots))


def is_past(moment: float | None) -> bool:
    return moment is not None and time.time() > moment
