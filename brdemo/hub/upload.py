"""Resumable uploads to a Hugging Face Hub repository, within the Hub's limits."""

import hashlib
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile

from brdemo.errors import InputError
from brdemo.hub.download import HUB_ID_PATTERN
from brdemo.hub.errors import translate_hub_errors
from brdemo.utils.filesystem import hash_file
from brdemo.utils.progress import ProgressCallback, no_progress, track_progress

UploadFiles = dict[str, Path | bytes]
"""Local files or in-memory content, keyed by their path in the repository."""

# A commit times out after 60 s on the Hub, which recommends at most 100 files.
FILES_PER_COMMIT = 100
# The Hub rejects larger files, and binary files of any size, unless .gitattributes assigns them to LFS.
MAX_NON_LFS_BYTES = 10_000_000
TEXT_SUFFIXES = frozenset({"", ".css", ".html", ".js", ".json", ".md", ".mjs", ".py", ".svg", ".txt"})
GITATTRIBUTES_FILE, LFS_ATTRIBUTES = ".gitattributes", "filter=lfs diff=lfs merge=lfs -text"
# This limit includes the files of earlier commits.
MAX_SPACE_BYTES = 1_000_000_000
UPLOAD_COMMIT_TITLE, REMOVAL_COMMIT_TITLE = "Upload from brdemo", "Remove videos with brdemo"
VIDEOS_DIRECTORY = "videos"
"""The directory of a gallery's videos. They are named by content hash, so old and new files never collide."""


def upload_files(
    files: UploadFiles,
    repo_id: str,
    repo_type: str,
    public: bool,
    replaced_prefixes: Sequence[str],
    progress: ProgressCallback = no_progress,
) -> str:
    """Create the repository if needed, upload `files`, and return the commit hash. See `Repository.update`."""
    repository = Repository(repo_id, repo_type)
    repository.create(public)
    return repository.update(files, replaced_prefixes, progress)


def validate_space_size(space_id: str, files: UploadFiles, used_bytes: int = 0) -> None:
    """Raise `InputError` if `files` would not fit in a Space that already stores `used_bytes`."""
    if (required_bytes := sum(map(_get_size, files.values()))) + used_bytes > MAX_SPACE_BYTES:
        usage = f", of which its files and their earlier versions take {used_bytes / 1e6:,.0f} MB" if used_bytes else ""
        raise InputError(
            f"Nothing was uploaded to {space_id}: it needs {required_bytes / 1e6:,.0f} MB, and a Space holds "
            f"{MAX_SPACE_BYTES / 1e6:,.0f} MB{usage}. Upload a gallery with `brdemo publish-gallery`, and pass its "
            "URL to --gallery. Earlier versions can be deleted under Storage in the Space's settings."
        )


class Repository:
    """A Hub repository, accessed with the logged-in user's token. `repo_type` is "model", "dataset" or "space"."""

    def __init__(self, repo_id: str, repo_type: str) -> None:
        if not (match := HUB_ID_PATTERN.fullmatch(repo_id)) or match[2]:
            raise InputError(f"'{repo_id}' is not a Hub id of the form owner/name.")
        self.repo_id, self.repo_type, self.api = repo_id, repo_type, HfApi(token=True)

    def create(self, public: bool, **options: Any) -> None:
        """Create the repository unless it exists, passing `options` to `HfApi.create_repo`.

        Raise `InputError` if its visibility differs from `public`, so that private files are never made public.
        """
        with translate_hub_errors(self.repo_id, self.repo_type, writing=True):
            self.api.create_repo(self.repo_id, repo_type=self.repo_type, private=not public, exist_ok=True, **options)
            if self.api.repo_info(self.repo_id, repo_type=self.repo_type).private == public:
                raise InputError(
                    f"{self.repo_id} exists and is {'private' if public else 'public'}, so nothing was uploaded. "
                    f"Choose another name, or publish it as {'private' if public else 'public (--public)'}."
                )

    def update(
        self, files: UploadFiles, replaced_prefixes: Sequence[str], progress: ProgressCallback = no_progress
    ) -> str:
        """Upload `files`, delete all other remote files under `replaced_prefixes`, and return the last commit's hash.

        Unchanged files are skipped, so an interrupted upload resumes. When videos are deleted from a dataset, its
        history is squashed so that they cannot be recovered from earlier commits.
        """
        with translate_hub_errors(self.repo_id, self.repo_type, writing=True):
            entries = self.api.list_repo_tree(self.repo_id, repo_type=self.repo_type, recursive=True)
            remote = {entry.path: entry for entry in entries if isinstance(entry, RepoFile)}
            changed = {path: content for path, content in files.items() if not _is_unchanged(content, remote.get(path))}
            deleted = [path for path in remote if path.startswith(tuple(replaced_prefixes)) and path not in files]
            info = self.api.repo_info(self.repo_id, repo_type=self.repo_type)
            if self.repo_type == "space" and changed:
                used_bytes = getattr(info, "used_storage", None) or sum(file.size for file in remote.values())
                validate_space_size(self.repo_id, changed, used_bytes)
            commit = str(info.sha)
            self._add_lfs_rules(changed, GITATTRIBUTES_FILE in remote)
            for paths in track_progress(_split_into_commits(list(changed), deleted), "Uploading", progress):
                commit = self._create_commit([_make_operation(path, changed) for path in paths])
            if self.repo_type == "dataset" and self._has_removal_commit():
                self.api.super_squash_history(
                    self.repo_id, repo_type=self.repo_type, commit_message=UPLOAD_COMMIT_TITLE
                )
                commit = str(self.api.repo_info(self.repo_id, repo_type=self.repo_type).sha)
            return commit

    def _has_removal_commit(self) -> bool:
        """Check the remote history, so that a run that was interrupted before its squash is completed by the next."""
        commits = self.api.list_repo_commits(self.repo_id, repo_type=self.repo_type)
        return any(commit.title == REMOVAL_COMMIT_TITLE for commit in commits)

    def _add_lfs_rules(self, files: UploadFiles, has_gitattributes: bool) -> None:
        """Commit the LFS rules that `files` need. The Hub applies only the rules of earlier commits."""
        patterns = {pattern for path, content in files.items() if (pattern := _get_lfs_pattern(path, content))}
        lines = self._download_gitattributes() if patterns and has_gitattributes else []
        if missing_lines := sorted({f"{pattern} {LFS_ATTRIBUTES}" for pattern in patterns} - set(lines)):
            content = "\n".join([*lines, *missing_lines, ""]).encode()
            self._create_commit([CommitOperationAdd(GITATTRIBUTES_FILE, content)])

    def _download_gitattributes(self) -> list[str]:
        # In the default cache, a snapshot with only this file would become the revision that is used offline.
        with tempfile.TemporaryDirectory() as cache_dir:
            path = self.api.hf_hub_download(
                self.repo_id, GITATTRIBUTES_FILE, repo_type=self.repo_type, cache_dir=cache_dir
            )
            return Path(path).read_text(encoding="utf-8").splitlines()

    def _create_commit(self, operations: list[CommitOperation]) -> str:
        deletes_video = any(isinstance(op, CommitOperationDelete) and _is_video(op.path_in_repo) for op in operations)
        title = REMOVAL_COMMIT_TITLE if deletes_video else UPLOAD_COMMIT_TITLE
        return self.api.create_commit(self.repo_id, operations, repo_type=self.repo_type, commit_message=title).oid


def _split_into_commits(changed: Sequence[str], deleted: Sequence[str]) -> list[list[str]]:
    """Return the paths of each commit, in an order that keeps a gallery consistent after every commit.

    New videos are added first and old ones are deleted last. In between, one commit changes all of its tables.
    """
    stages = [
        [path for path in changed if _is_video(path)],
        [path for path in (*changed, *deleted) if not _is_video(path)],
        [path for path in deleted if _is_video(path)],
    ]
    if len(changed) + len(deleted) <= FILES_PER_COMMIT:
        stages = [[*changed, *deleted]]
    # Batches are aligned to the end, so that a Space's gallery tables, which are listed last, share a commit.
    return [
        stage[max(0, end - FILES_PER_COMMIT) : end]
        for stage in stages
        for end in reversed(range(len(stage), 0, -FILES_PER_COMMIT))
    ]


def _make_operation(path: str, changed: Mapping[str, Path | bytes]) -> CommitOperation:
    return CommitOperationAdd(path, changed[path]) if path in changed else CommitOperationDelete(path)


def _is_video(path: str) -> bool:
    return path.removeprefix("gallery/").startswith(f"{VIDEOS_DIRECTORY}/")


def _is_unchanged(content: Path | bytes, remote: RepoFile | None) -> bool:
    if remote is None or remote.size != _get_size(content):
        return False
    if _is_video(remote.path):  # Its name is its content hash.
        return True
    if isinstance(content, Path) and remote.size > MAX_NON_LFS_BYTES:
        return remote.lfs is not None and remote.lfs.sha256.startswith(hash_file(content))
    data = content if isinstance(content, bytes) else content.read_bytes()
    if remote.lfs:
        return remote.lfs.sha256 == hashlib.sha256(data).hexdigest()
    return remote.blob_id == hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def _get_lfs_pattern(path: str, content: Path | bytes) -> str | None:
    """Return the .gitattributes pattern that assigns a file to LFS, or None for a small text file."""
    if (suffix := PurePosixPath(path).suffix) not in TEXT_SUFFIXES:
        return f"*{suffix}"
    return path.replace(" ", "[[:space:]]") if _get_size(content) > MAX_NON_LFS_BYTES else None


def _get_size(content: Path | bytes) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size
