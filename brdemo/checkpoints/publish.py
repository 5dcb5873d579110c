"""Publishing a head on the Hub. Its files change in one commit, so a download never mixes two versions."""

from collections.abc import Sequence
from pathlib import Path

from brdemo.checkpoints.serialization import (
    BACKBONE_FILES,
    BUNDLED_BACKBONE,
    CARD_FILE,
    CONFIG_FILE,
    WEIGHTS_FILE,
    Task,
    read_config_dict,
    resolve_model,
    serialize_config,
)
from brdemo.errors import InputError
from brdemo.hub.upload import UploadFiles, upload_files


def collect_files(directory: Path, prefix: str = "", patterns: Sequence[str] = ("**/*",)) -> UploadFiles:
    """Return the files in `directory` that match the glob `patterns`, keyed by `prefix` plus their relative path."""
    paths = sorted(path for pattern in patterns for path in directory.glob(pattern) if path.is_file())
    return {prefix + path.relative_to(directory).as_posix(): path for path in paths}


def collect_head_files(model: str, task: Task, prefix: str = "") -> UploadFiles:
    """Return the config, weights and card of `model`, and its backbone if that is local. Other files are left out."""
    directory, _ = resolve_model(model, task)
    config = read_config_dict(directory, model)
    if config["task"] == "retrieval" and config.get("bank_holds", "unknown") == "unknown":
        raise InputError(
            f"Nothing was uploaded: an earlier brdemo trained '{Path(model).name}', so its captions can be read back "
            "from it. Train it again from 'accurate' or 'fast', and publish that."
        )
    files = collect_files(directory, prefix, [CARD_FILE, WEIGHTS_FILE])
    # This path exists for a bundled backbone and for an absolute `repo_id`, but not for a Hub id.
    # An untrusted config can name any directory, so only one that contains an open_clip config is uploaded.
    backbone_directory = directory / config["backbone"]["repo_id"]
    if (backbone_directory / "open_clip_config.json").is_file():
        files |= collect_files(backbone_directory, f"{prefix}{BUNDLED_BACKBONE}/", BACKBONE_FILES)
        config["backbone"]["repo_id"] = BUNDLED_BACKBONE
    return files | {prefix + CONFIG_FILE: serialize_config(config)}


def publish_model(model: str | Path, repo_id: str, task: Task = "actions", *, public: bool = False) -> str:
    """Upload the head `model` to the Hub repository `repo_id`, and return "OWNER/NAME@COMMIT".

    `task` selects the pretrained head that 'accurate' or 'fast' refers to. The repository is private unless `public`.
    """
    commit = upload_files(collect_head_files(str(model), task), repo_id, "model", public, [f"{BUNDLED_BACKBONE}/"])
    return f"{repo_id}@{commit}"
