"""Runs an earlier release from git history, so that migrations are tested on the files that it really writes."""

import functools
import io
import os
import subprocess
import sys
import tempfile
import zipfile

import pytest

from brdemo.hub.timeouts import MAX_TIMEOUT_SECONDS
from tests.helpers import ROOT

# Writes gallery format 1 and head format 1.
FORMAT_1_COMMIT = "d9f4b62"
# Writes gallery format 2, head format 2 and annotation project format 1.
FORMAT_2_COMMIT = "13d6f7c"


@functools.cache
def _export_commit(commit):
    command = ["git", "archive", "--format=zip", "-0", commit, "brdemo", "weights_cards"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy of the repository lacks commit {commit}")
    directory = tempfile.TemporaryDirectory(prefix=f"brdemo-{commit}-")
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(directory.name)
    return directory


def run_release(commit, script, *arguments):
    """Run Python source against the `brdemo` of `commit`, and return its output. Paths must be absolute."""
    directory = _export_commit(commit).name
    command = [sys.executable, "-c", script, *map(str, arguments)]
    # Earlier releases do not clamp this timeout themselves.
    variables = {"PYTHONPATH": directory, "HF_HUB_ETAG_TIMEOUT": str(MAX_TIMEOUT_SECONDS)}
    process = subprocess.run(command, cwd=directory, env=os.environ | variables, capture_output=True)
    assert process.returncode == 0, process.stderr.decode()
    return process.stdout.decode()
