"""A large text file is parsed once, and gives what parsing it twice gives."""

import pytest

from bayestwin.scripts.tables import sources, spool
from support import assert_clean, homes


def no_room(*arguments):
    raise OSError(28, "No space left on device")


OBSTACLES = {
    "none": lambda patch: None,
    "too large": lambda patch: patch.setattr(spool, "MOST_BYTES", 3000),
    "a full disk": lambda patch: patch.setattr(spool.pickle, "dump", no_room),
    "no folder": lambda patch: patch.setattr(spool.tempfile, "TemporaryFile", no_room),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_the_result_is_the_same_whether_or_not_chunks_can_be_kept(obstacle, tmp_path, monkeypatch):
    table = homes(300)
    table.loc[150, "area"] = None
    table.to_csv(tmp_path / "homes.csv", index=False)
    replays = []
    chunks = spool.Spool.chunks
    monkeypatch.setattr(spool.Spool, "chunks", lambda *arguments: replays.append(1) or chunks(*arguments))
    monkeypatch.setattr(spool, "FEWEST_BYTES", 0)
    monkeypatch.setattr(sources, "CHUNK_CELLS", 300)
    OBSTACLES[obstacle](monkeypatch)
    assert_clean(tmp_path / "homes.csv", table=table.dropna())
    assert bool(replays) == (obstacle == "none")
