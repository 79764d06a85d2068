"""The one error that users are expected to mend, and the wording that its messages share."""

import difflib
import errno
from collections.abc import Iterable

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class InputError(ValueError):
    """The data or the settings are wrong. The message says what to mend."""


class Ambiguous(InputError):
    """These rows leave a spelling open, which the rest of their table might settle."""


class ChangedWhileRead(InputError):
    """The table was still being written. Unlike other bad input, it may be fine in a moment."""

    def __str__(self) -> str:
        return f"{self.args[0]} changed while it was read. Run again once it is complete."


def listed(names: Iterable[object], most: int = 8) -> str:
    shown = [repr(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def suggestion(name: str, known: Iterable[str]) -> str:
    known = list(known)
    folded = {candidate.casefold(): candidate for candidate in known}
    if nearest := difflib.get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[nearest[0]]!r}?"
    return f"The choices are {listed(known, most=25)}."
