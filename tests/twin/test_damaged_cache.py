from numba.core import config

from bayestwin.models.samplers.gibbs.compiling import entry_point


def test_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))

    def hits():
        @entry_point
        def seven():
            return 7

        assert seven() == 7
        return len(seven.stats.cache_hits)

    def flipped(content):
        middle = len(content) // 2
        return content[:middle] + bytes([content[middle] ^ 255]) + content[middle + 1 :]

    assert (hits(), hits()) == (0, 1)
    for ending, damage in (("nbi", lambda _: b""), ("nbc", lambda content: content[:100]), ("nbc", flipped)):
        (path,) = tmp_path.rglob(f"*.{ending}")
        path.write_bytes(damage(path.read_bytes()))
        assert (hits(), hits()) == (0, 1)
