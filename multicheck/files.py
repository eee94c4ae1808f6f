"""Writing a file or a folder so that it appears whole or not at all, and replaces nothing unasked."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from multicheck.errors import MultiCheckError


def check_output(path: Path, *, overwrite: bool) -> None:
    """Refuse, before any work starts, an output that would replace something or cannot be written."""
    if path.exists() and not overwrite:
        raise MultiCheckError(f"{path} exists. Choose another name, or replace it with --overwrite.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise MultiCheckError(f"Cannot write in {path.parent}: {error.strerror}.") from error


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        draft = Path(scratch, "new", path.name)
        draft.parent.mkdir()
        yield draft
        if draft.is_dir() and path.is_dir():
            path.rename(Path(scratch, "old"))  # a rename cannot replace a folder that holds files
        draft.replace(path)
