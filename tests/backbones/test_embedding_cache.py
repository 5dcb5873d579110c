import sqlite3
import zlib
from contextlib import closing

import pytest
import torch
from pydantic import BaseModel

from brdemo.backbones.embedding_cache import EmbeddingCache, pack_embedding, unpack_embeddings
from brdemo.errors import BrdemoError

EMBEDDING = torch.tensor([0.5, -1.0, 2.0, 0.0])
ERROR_PATTERN = r"cache\.sqlite cannot be used.*Delete that file"


class Record(BaseModel):
    count: int


@pytest.fixture
def cache(tmp_path):
    return EmbeddingCache(tmp_path / "cache.sqlite")


def test_values_round_trip(cache):
    cache.put({"frame": pack_embedding(EMBEDDING), "record": b'{"count": 2}'})
    (value,) = cache.get_embeddings(["frame", "missing"], 4).values()
    assert torch.equal(unpack_embeddings([value])[0], EMBEDDING)
    assert (cache.get_json("record", Record), cache.get_json("missing", Record)) == (Record(count=2), None)


@pytest.mark.parametrize("value", [None, "text", pack_embedding(EMBEDDING)[:6], b"\xff" * 8, bytes(8)])
def test_malformed_entry_raises(cache, value):
    cache.put({"key": value})
    with pytest.raises(BrdemoError, match=ERROR_PATTERN):
        cache.get_embeddings(["key"], 4)
    with pytest.raises(BrdemoError, match=ERROR_PATTERN):
        cache.get_json("key", Record)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"not a database" * 100,
        lambda content: content[: len(content) // 2],
        lambda content: content[:4096] + bytes(len(content) - 4096),
    ],
    ids=["overwritten", "truncated", "zeroed pages"],
)
def test_damaged_file_raises(cache, corrupt):
    entries = {str(index): bytes([index]) * 1000 for index in range(50)}
    cache.put(entries)
    cache.path.write_bytes(corrupt(cache.path.read_bytes()))
    with pytest.raises(BrdemoError, match=ERROR_PATTERN):
        cache.get(entries)


def test_checksummed_entries_are_migrated_and_leave_no_copy(cache):
    value = b"private embedding"
    with closing(sqlite3.connect(cache.path)) as connection, connection:
        connection.execute("CREATE TABLE checked (key TEXT PRIMARY KEY, value BLOB)")
        connection.execute("INSERT INTO checked VALUES ('key', ?)", (zlib.crc32(b"key" + value).to_bytes(4) + value,))
    assert cache.get(["key"]) == {"key": value}
    cache.clear()
    assert value not in cache.path.read_bytes()
