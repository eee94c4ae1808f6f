"""Judge a claim (text and image) against evidence (text and image)."""

from typing import TYPE_CHECKING

from multicheck.errors import MultiCheckError
from multicheck.schema import Label, Pair, Verdict

if TYPE_CHECKING:
    from multicheck.verifier import Verifier

__all__ = ["Label", "MultiCheckError", "Pair", "Verdict", "Verifier"]


def __getattr__(name: str) -> "type[Verifier]":
    # Verifier brings in torch, which `multicheck --help` should not wait for.
    if name == "Verifier":
        from multicheck.verifier import Verifier

        return Verifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
