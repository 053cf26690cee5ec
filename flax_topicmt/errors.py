"""The one error type that commands print without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known ones."""
    spelling = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.casefold(), spelling, n=3, cutoff=0)
    hint = f" Nearest: {', '.join(spelling[option] for option in nearest)}." if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint}")
