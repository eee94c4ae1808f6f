"""Where state lives: outside the working directory, because a Ray job's may be temporary."""

import os
from pathlib import Path


def home(*parts: str) -> Path:
    """A folder under `MULTICHECK_HOME`, absolute and made if it is missing."""
    root = Path(os.environ.get("MULTICHECK_HOME") or "~/.multicheck").expanduser().resolve()
    folder = root.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
