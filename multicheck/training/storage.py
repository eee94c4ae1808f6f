"""The storage that the driver and its workers share: `MULTICHECK_STORAGE`, or else a folder in the home."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pyarrow import fs
from ray.train import Checkpoint

from multicheck.errors import MultiCheckError
from multicheck.home import home


@dataclass(frozen=True)
class Stored:
    """A folder that any node can reach."""

    filesystem: fs.FileSystem
    path: str

    def __truediv__(self, name: str) -> "Stored":
        return Stored(self.filesystem, f"{self.path}/{name}")

    def upload(self, folder: Path) -> None:
        for source in folder.rglob("*"):
            if source.is_file():
                target = f"{self.path}/{source.relative_to(folder).as_posix()}"
                self.filesystem.create_dir(target.rpartition("/")[0])
                fs.copy_files(str(source), target, destination_filesystem=self.filesystem)

    @contextmanager
    def local(self) -> Iterator[Path]:
        """The folder on this node: itself if it is on a disk, otherwise a copy that lasts for the block."""
        with Checkpoint(self.path, self.filesystem).as_directory() as folder:
            yield Path(folder)

    @contextmanager
    def to_fill(self) -> Iterator[Path]:
        """A folder to write in: itself if it is on a disk, otherwise one that is uploaded after the block."""
        if isinstance(self.filesystem, fs.LocalFileSystem):
            self.filesystem.create_dir(self.path)
            yield Path(self.path)
            return
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
            self.upload(Path(folder))

    def is_empty(self) -> bool:
        everything = fs.FileSelector(self.path, allow_not_found=True, recursive=True)
        return not any(entry.is_file for entry in self.filesystem.get_file_info(everything))

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_dir(self.path)


def storage(*, shared: bool) -> Stored:
    """`shared` says that workers may run on other machines."""
    location = os.environ.get("MULTICHECK_STORAGE")
    if not location:
        if shared:
            raise MultiCheckError(
                "This cluster has several machines. Set MULTICHECK_STORAGE to a place that all of them reach, such "
                "as s3://bucket/multicheck or a shared mount."
            )
        return Stored(fs.LocalFileSystem(), home("runs").as_posix())
    if "://" not in location:
        return Stored(fs.LocalFileSystem(), Path(location).expanduser().resolve().as_posix())
    try:
        filesystem, path = fs.FileSystem.from_uri(location)
    except ValueError as error:
        raise MultiCheckError(f"MULTICHECK_STORAGE is not a place that can be opened: {error}") from error
    return Stored(filesystem, path.rstrip("/"))
