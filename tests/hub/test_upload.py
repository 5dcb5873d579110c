"""Uploads to the fake Hub, which enforces the real one's limits."""

import json

import pytest
from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

from brdemo.errors import ModelError
from brdemo.hub.upload import upload_files

pytestmark = pytest.mark.usefixtures("no_retry_delay")


def make_gallery_files(videos, version):
    files = {f"videos/{video % 7}/{video}.mov": b"\0video %d" % video for video in videos}
    return files | {
        f"tables/t.lance/data/{version}.lance": b"\0%d" % version,
        "gallery.json": json.dumps(videos).encode(),
    }


def test_upload_adds_the_lfs_rules_that_the_hub_requires(hub):
    upload_files({"README.md": b"a"}, "me/videos", "dataset", False, [])
    with pytest.raises(HfHubHTTPError, match="contains binary files"):
        HfApi().upload_file(path_or_fileobj=b"\0", path_in_repo="1.txn", repo_id="me/videos", repo_type="dataset")
    upload_files({"1.txn": b"\0", "model/tokenizer.json": b" " * (11 << 20)}, "me/videos", "dataset", False, [])
    rules = hub.repositories["dataset", "me/videos"].files[".gitattributes"].decode()
    assert [line.split()[0] for line in rules.splitlines()][-3:] == ["*.webm", "*.txn", "model/tokenizer.json"]


def test_interrupted_gallery_upload_resumes_and_is_consistent_at_every_commit(hub, monkeypatch):
    monkeypatch.setattr("brdemo.hub.upload.FILES_PER_COMMIT", 10)
    hub.files_per_commit, hub.files_per_page = 10, 8
    upload_files(make_gallery_files(list(range(25)), 1), "me/videos", "dataset", False, ["videos/", "tables/"])
    update_arguments = (
        make_gallery_files(list(range(20, 50)), 2),
        "me/videos",
        "dataset",
        False,
        ["videos/", "tables/"],
    )
    hub.remaining_commits = 2
    with pytest.raises(ModelError, match="resume the upload"):
        upload_files(*update_arguments)
    hub.remaining_commits = 4  # One for the remaining videos, one for the tables, and two for deletions.
    upload_files(*update_arguments)
    upload_files(*update_arguments)
    repository = hub.repositories["dataset", "me/videos"]
    assert repository.files.keys() - {".gitattributes"} == update_arguments[0].keys()
    for files in repository.commits.values():
        if "gallery.json" in files:
            assert all(f"videos/{video % 7}/{video}.mov" in files for video in json.loads(files["gallery.json"]))
            assert sum(name.startswith("tables/") for name in files) == 1
