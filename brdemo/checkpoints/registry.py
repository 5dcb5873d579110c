"""Listing the pretrained, locally trained and downloaded heads on this machine."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from huggingface_hub import constants, scan_cache_dir
from huggingface_hub.errors import CacheNotFound

from brdemo import settings
from brdemo.checkpoints.model_card import read_card
from brdemo.checkpoints.serialization import (
    CONFIG_FILE,
    PRETRAINED_NAMES,
    WEIGHTS_FILE,
    Task,
    get_pretrained_directory,
    read_config_dict,
    resolve_model,
)
from brdemo.errors import ModelError

Source = Literal["shipped", "taught", "downloaded"]
"""The public JSON values for a pretrained head, a locally trained head and a head from the Hub."""


@dataclass(frozen=True)
class ModelEntry:
    """A head on this machine, as `list_models` and `pull_model` return it."""

    name: str
    """The display name."""
    task: Task
    source: Source
    folder: Path
    model: str
    """The `--model` argument that loads this head from any working directory."""

    @property
    def card(self) -> str:
        """The Markdown text of the model card."""
        return read_card(self.folder)[0]

    def to_dict(self) -> dict[str, Any]:
        """Return the entry for JSON output, with its size and scores and without local paths."""
        size_bytes = sum(path.stat().st_size for path in self.folder.rglob("*.safetensors"))
        return {
            "name": self.name,
            "task": self.task,
            "source": self.source,
            "megabytes": round(size_bytes / 1e6, 1),
            "scores": read_card(self.folder)[1],
        }


def list_models() -> list[ModelEntry]:
    """Return the pretrained heads, then those in the models directory, then those in the Hub cache."""
    return [*list_pretrained_models(), *list_trained_models(settings.get_models_directory()), *list_downloaded_models()]


def list_pretrained_models() -> list[ModelEntry]:
    """Return the heads that are bundled with brdemo."""
    return [
        ModelEntry(name, task, "shipped", get_pretrained_directory(task, name), name)
        for task in get_args(Task)
        for name in PRETRAINED_NAMES
    ]


def list_trained_models(models_directory: Path) -> list[ModelEntry]:
    """Return the valid heads in the subdirectories of `models_directory`, sorted by name."""
    directories = [path.parent for path in sorted(models_directory.glob(f"*/{CONFIG_FILE}"))]
    return [entry for path in directories for entry in _read_entry_if_valid(path.name, "taught", path, str(path))]


def list_downloaded_models() -> list[ModelEntry]:
    """Return every revision of every head in the Hub cache, by repository and then newest first."""
    entries: list[ModelEntry] = []
    with suppress(CacheNotFound):
        for repo in sorted(scan_cache_dir(constants.HF_HUB_CACHE).repos, key=lambda repo: repo.repo_id):
            for revision in sorted(repo.revisions, key=lambda revision: -revision.last_modified):
                model = f"{repo.repo_id}@{revision.commit_hash}"
                entries += _read_entry_if_valid(get_display_name(model), "downloaded", revision.snapshot_path, model)
    return entries


def get_model_entry(model: str, task: Task = "actions") -> ModelEntry:
    """Return the entry for a `--model` argument, downloading it if it is a Hub id."""
    directory, canonical_name = resolve_model(model, task)
    source: Source = "downloaded"
    if canonical_name in PRETRAINED_NAMES:
        source = "shipped"
    elif Path(canonical_name).is_absolute():
        source = "taught"
    stored_task = read_config_dict(directory, model)["task"]
    return ModelEntry(get_display_name(canonical_name), stored_task, source, directory, canonical_name)


def get_display_name(canonical_name: str) -> str:
    """Shorten a name from `resolve_model`: a path to its base name, and a Hub commit hash to 7 characters."""
    if canonical_name in PRETRAINED_NAMES or Path(canonical_name).is_absolute():
        return Path(canonical_name).name
    repo_id, _, commit = canonical_name.partition("@")
    return f"{repo_id}@{commit[:7]}"


def _read_entry_if_valid(name: str, source: Source, directory: Path, model: str) -> Iterator[ModelEntry]:
    """Yield one entry if `directory` contains a head, and nothing otherwise."""
    with suppress(ModelError):
        if (directory / WEIGHTS_FILE).is_file():
            yield ModelEntry(name, read_config_dict(directory, name)["task"], source, directory, model)
