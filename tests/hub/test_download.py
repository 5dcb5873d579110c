import os
import subprocess
import sys

import pytest

from brdemo.errors import ModelError
from brdemo.hub.download import download_snapshot
from brdemo.hub.upload import upload_files

DOWNLOADS = {
    "snapshot": "from brdemo.hub.download import download_snapshot\n"
    "download_snapshot('me/model', None, ['config.json', 'a.txt'])",
    "transformers": "import brdemo.hub, transformers; transformers.PretrainedConfig.get_config_dict('me/model')",
}


@pytest.mark.model
@pytest.mark.parametrize("script", DOWNLOADS.values(), ids=DOWNLOADS)
def test_download_succeeds_with_mirror_timeouts(hub, tmp_path, script):
    upload_files({"config.json": b"{}", "a.txt": b"a"}, "me/model", "model", False, [])
    variables = dict.fromkeys(["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"], "1500000000")
    process = subprocess.run([sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert [path.read_text() for path in (tmp_path / "hub-cache").rglob("snapshots/*/config.json")] == ["{}"]


def test_unexpected_exception_reaches_message_and_log(monkeypatch, caplog):
    def raise_overflow(*args, **kwargs):
        raise OverflowError("timeout is too large")

    monkeypatch.setattr("brdemo.hub.download.snapshot_download", raise_overflow)
    with pytest.raises(ModelError, match="OverflowError: timeout is too large"):
        download_snapshot("me/model", None, ["config.json"])
    assert "OverflowError: timeout is too large" in caplog.text
