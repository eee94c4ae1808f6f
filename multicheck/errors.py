"""Errors that a user can fix. The CLI prints them in a line, and the API returns them as a 4xx."""

import logging
import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class MultiCheckError(Exception):
    """Something in the input or the settings is wrong. `field` names the part of a pair at fault, if one is."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message, field)
        self.message = message
        self.field = field

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class TooLargeError(MultiCheckError):
    """The input is past one of `multicheck.limits`."""


class DeadLinkError(MultiCheckError):
    """A URL that we may fetch did not give what it should. Old links die, so a pair is judged without the image."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of an error message about an unknown word: the nearest choice, or all of them."""
    known = sorted(choices)
    nearest = get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."


def log_unexpected(error: Exception) -> str:
    """Log where a library failed, but not its message, which may quote the input. Returns what a user is told."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("multicheck").error("%s\n%s", type(error).__name__, frames)
    return f"It raised {type(error).__name__}."
