"""A write that is cut short, by a full disk or by a kill, leaves nothing that is later taken for whole."""

import shutil
import signal
import subprocess
import sys

import pytest

from multicheck.cache import Cache
from multicheck.model.bundle import WEIGHTS
from multicheck.model.manifest import MANIFEST

# A write past the file-size limit fails as on a full disk. With the signal's default action it kills the process
# instead, in the middle of that write and with no clean-up.
WRITER = """
import resource, signal, sys
{prepare}
signal.signal(signal.SIGXFSZ, signal.{action})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
{write}
"""

either_way = pytest.mark.parametrize("killed", [False, True], ids=["full disk", "kill"])


def cut_short(prepare, write, *arguments, limit, killed):
    script = WRITER.format(prepare=prepare, write=write, limit=limit, action="SIG_DFL" if killed else "SIG_IGN")
    return subprocess.run([sys.executable, "-B", "-c", script, *arguments], capture_output=True, text=True)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@either_way
def test_half_a_bundle_is_no_bundle_and_replaces_nothing(killed, tiny_bundle, tmp_path):
    folder = shutil.copytree(tiny_bundle, tmp_path / "bundle")
    done = cut_short(
        "from pathlib import Path; from multicheck.model.bundle import load_bundle, save_bundle\n"
        "folder = Path(sys.argv[1]); model = load_bundle(folder)",
        "save_bundle(model, folder)",
        folder,
        limit=(folder / WEIGHTS).stat().st_size // 2,
        killed=killed,
    )
    if killed:
        assert done.returncode == -signal.SIGXFSZ, done.stderr
    else:
        assert "File too large" in done.stderr
        assert list(tmp_path.iterdir()) == [folder]
    assert contents(folder) == contents(tiny_bundle)
    assert list(tmp_path.rglob(MANIFEST)) == [folder / MANIFEST]


@either_way
def test_half_a_cache_entry_is_absent_and_can_be_written_again(killed, empty_home):
    done = cut_short(
        "from multicheck.cache import Cache; cache = Cache('test', 10**8); cache.put('earlier', b'whole')",
        "cache.put('cut', bytes(4_000_000))",
        limit=2_000_000,
        killed=killed,
    )
    assert done.returncode == (-signal.SIGXFSZ if killed else 0), done.stderr
    cache = Cache("test", 10**8)
    assert (cache.get("earlier"), cache.get("cut"), "cut" in cache) == (b"whole", None, False)
    cache.put("cut", bytes(4_000_000))
    assert cache.get("cut") == bytes(4_000_000)
