"""Downloading files from the Hugging Face Hub."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.constants import REGEX_COMMIT_OID
from huggingface_hub.errors import LocalEntryNotFoundError

from brdemo.errors import ModelError
from brdemo.hub.errors import translate_hub_errors

HUB_URL = "https://huggingface.co/"
# Matches "owner/name[@revision]". The groups are the repository id and the revision.
HUB_ID_PATTERN = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+))?")


def download_snapshot(
    repo_id: str, revision: str | None, required: Sequence[str], optional: Sequence[str] = (), repo_type: str = "model"
) -> Path:
    """Download the `required` files and the `optional` glob patterns, and return the snapshot's directory.

    If `revision` is a commit hash whose required files are already cached, no request is made.
    """

    def get_snapshot(local_only: bool) -> Path:
        patterns = [*required, *optional]
        return Path(
            snapshot_download(
                repo_id, repo_type=repo_type, revision=revision, allow_patterns=patterns, local_files_only=local_only
            )
        )

    def find_missing_files(directory: Path) -> list[str]:
        return [name for name in required if not (directory / name).is_file()]

    with translate_hub_errors(repo_id, repo_type):
        if revision and REGEX_COMMIT_OID.fullmatch(revision):
            with suppress(LocalEntryNotFoundError):
                if not find_missing_files(directory := get_snapshot(local_only=True)):
                    return directory
        directory = get_snapshot(local_only=False)
    if missing_files := find_missing_files(directory):
        raise ModelError(
            f"{repo_id} lacks {' and '.join(missing_files)}. Either it is not a {repo_type} that brdemo supports, "
            "or its download was interrupted: connect to the internet and try again."
        )
    return directory
