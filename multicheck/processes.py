"""Servers of our own: finding one a port, and ending it together with all that it started."""

import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress

import psutil

from multicheck.errors import MultiCheckError


def free_port(host: str, port: int) -> int:
    """The port, or any free one for 0. Left to themselves, servers time out on a busy port or share it in silence."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except OSError as error:
            raise MultiCheckError(
                f"Cannot listen on port {port} of {host}: {error.strerror}. Choose another with --port."
            ) from error
        return int(probe.getsockname()[1])


def family(pids: Iterable[int]) -> list[psutil.Process]:
    """These processes and their descendants. Ask before any of them ends: an orphan no longer shows whose it was."""
    members = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            members += [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return members


def end(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=5)
