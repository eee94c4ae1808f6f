from multicheck.cache import Cache

LARGE = bytes(100_000)  # kept in a file of its own, where a small entry is in the index


def test_a_corrupt_cache_acts_as_an_empty_one(empty_home):
    (empty_home / "cache/ocr").mkdir(parents=True)
    (empty_home / "cache/ocr/cache.db").write_bytes(b"not a database" * 1000)
    cache = Cache("ocr", 10**8)
    cache.put("key", b"text")
    assert cache.get("key") is None
    assert "key" not in cache


def test_a_cache_holds_an_entry_until_its_file_is_deleted(empty_home):
    cache = Cache("downloads", 10**8)
    cache.put("empty", b"")
    cache.put("large", LARGE)
    assert [key in cache for key in ("empty", "large", "other")] == [True, True, False]
    [file] = empty_home.rglob("*.val")
    file.unlink()
    assert "large" not in cache
