"""The names in a gallery's files, which other releases read."""

import json

from brdemo.gallery.storage.file_table import SCHEMA
from brdemo.gallery.storage.manifest import read_manifest, write_manifest
from brdemo.gallery.storage.sources import Removal, Sources
from brdemo.gallery.storage.span_table import SpanLayout


def test_manifest_round_trips_format_2_keys(tmp_path):
    backbone = {"repo_id": "owner/name", "revision": "0" * 40}
    fields = {"format_version": 2, "model": "fast", "head_digest": "ab", "mended": 3, "deferred": ["cd"]}
    (tmp_path / "gallery.json").write_text(json.dumps(fields | {"backbone": backbone}))
    manifest = read_manifest(tmp_path)
    assert manifest.repair_count == 3
    write_manifest(tmp_path, manifest)
    written_fields = json.loads((tmp_path / "gallery.json").read_text())
    del written_fields["backbone"]
    assert written_fields == fields


def test_sources_round_trip_format_2_keys(tmp_path):
    removal = {"size": 1, "modified": 2, "content": "ab", "was_missing": False}
    fields = {"format_version": 2, "places": [str(tmp_path)], "removed": {str(tmp_path / "a.mp4"): removal}}
    (tmp_path / "sources.json").write_text(json.dumps(fields))
    sources = Sources(tmp_path)
    assert sources.roots == {tmp_path}
    assert sources.removed == {tmp_path / "a.mp4": Removal(size=1, mtime_ns=2, content_hash="ab", was_missing=False)}
    sources.path.unlink()
    sources.save()
    assert json.loads(sources.path.read_text()) == fields


def test_tables_have_format_3_columns():
    assert " ".join(SCHEMA.names) == "key path name size modified video duration recorded"
    assert " ".join(SpanLayout(embed_dim=32, num_captions=2).build_schema().names) == (
        "video first is_scene frames timing encoding latents concepts hubness key taught"
    )
