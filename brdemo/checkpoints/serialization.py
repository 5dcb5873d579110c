"""Saving and loading a head: a directory in the Hub's format, with config.json, model.safetensors and README.md."""

import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from brdemo import settings
from brdemo.checkpoints.migration import upgrade_config, upgrade_state_dict
from brdemo.errors import InputError, ModelError
from brdemo.hub.download import HUB_ID_PATTERN, download_snapshot
from brdemo.utils.filesystem import atomic_write, hash_file

Task = Literal["actions", "retrieval"]
ResizeMode = Literal["letterbox", "squash"]

FORMAT_VERSIONS: dict[Task, int] = {"actions": 4, "retrieval": 3}
CONFIG_FILE, WEIGHTS_FILE, CARD_FILE = "config.json", "model.safetensors", "README.md"
BUNDLED_BACKBONE = "backbone"
"""The subdirectory of a head that holds a fine-tuned or local backbone, and the `repo_id` that refers to it."""
BACKBONE_FILES = ("*.json", "*.safetensors", "vocab.txt", "merges.txt", "*.model")
PRETRAINED_NAMES = ("accurate", "fast")
REDOWNLOAD_HINT = "Copy it again or, for a model from the Hub, delete it with `hf cache rm model/OWNER/NAME`."


@dataclass(frozen=True)
class BackboneId:
    """A Hub repository and commit, or a local directory's absolute path and a version string such as a hash."""

    repo_id: str
    revision: str
    # Left out of the repr and, when None, of JSON, because stored digests hash both.
    resize_mode: Annotated[ResizeMode | None, Field(exclude_if=lambda mode: not mode)] = field(default=None, repr=False)
    """How a frame is made square. None keeps the backbone's own preprocessing, which may take a centre crop."""


OPTICAL_FLOW = BackboneId("optical-flow", "1")
"""The `backbone` of a supervised head that reads optical flow alone, and so needs no pretrained weights."""


class ConfigModel(BaseModel):
    """Base class of the objects in config.json. They are immutable, and reject unknown keys, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class HeadConfig(ConfigModel):
    """The config.json keys that every head has. `embed_dim` is the size of the backbone's frame embeddings."""

    TASK: ClassVar[Task]

    backbone: BackboneId
    embed_dim: int = Field(ge=1, le=8192)


@dataclass(frozen=True)
class Checkpoint:
    """The unvalidated contents of a head's files, possibly in an older format."""

    model: str
    """The name as the user gave it, for error messages."""
    directory: Path
    name: str
    """The canonical name: see `resolve_model`."""
    config_dict: dict[str, Any]
    state_dict: dict[str, torch.Tensor]


@dataclass(frozen=True)
class LoadedHead[Module: torch.nn.Module]:
    """A head in evaluation mode, with its identity."""

    module: Module
    name: str
    """The canonical name: see `resolve_model`."""
    digest: str
    """The content hash of the weights file."""


def get_pretrained_directory(task: Task, name: str) -> Path:
    """Return the directory of the bundled head `name`, one of `PRETRAINED_NAMES`."""
    package_directory = Path(__file__).resolve().parents[1]
    # weights_cards is inside the package in a wheel, and beside it in a checkout.
    root = package_directory if (package_directory / "weights_cards").is_dir() else package_directory.parent
    return root / "weights_cards" / f"{task}-{name}"


def resolve_model(model: str, task: Task) -> tuple[Path, str]:
    """Return the directory of `model` and its canonical name, which loads it from any working directory.

    `model` is a pretrained name, a name in the models directory, a path, or a Hub id (`owner/name[@revision]`), which
    is downloaded. The canonical name is a pretrained name, an absolute path or `owner/name@commit`.
    """
    if model.lower() in PRETRAINED_NAMES:
        return get_pretrained_directory(task, model.lower()), model.lower()
    directory, trained_directory = Path(model).expanduser(), settings.get_models_directory() / Path(model).name
    # A model's training videos are often in a directory of the same name, which must not shadow the model.
    is_trained_name = model == trained_directory.name and (trained_directory / CONFIG_FILE).is_file()
    if is_trained_name and not (directory / CONFIG_FILE).is_file():
        directory = trained_directory
    if directory.is_dir():
        return directory, str(directory.resolve())
    if match := HUB_ID_PATTERN.fullmatch(model):
        repo_id, revision = match.groups()
        optional = [CARD_FILE, *(f"{BUNDLED_BACKBONE}/{pattern}" for pattern in BACKBONE_FILES)]
        directory = download_snapshot(repo_id, revision, [CONFIG_FILE, WEIGHTS_FILE], optional)
        return directory, f"{repo_id}@{directory.name}"
    raise ModelError(
        f"There is no model '{model}'. Give a name from `brdemo models`, a directory or a Hub id (owner/name)."
    )


def load_head[Config: HeadConfig, Module: torch.nn.Module](
    model: str, config_type: type[Config], build_module: Callable[[Config], Module]
) -> LoadedHead[Module]:
    """Read, migrate and build the head `model`. See `resolve_model` and `build_head` for the arguments."""
    return build_head(migrate_format_2(read_checkpoint(model, config_type.TASK)), config_type, build_module)


def read_checkpoint(model: str, task: Task) -> Checkpoint:
    """Read the config and weights of `model`, and raise `ModelError` unless it is a head for `task`."""
    directory, canonical_name = resolve_model(model, task)
    config_dict = read_config_dict(directory, model)
    if config_dict["task"] != task:
        raise ModelError(f"'{model}' is a model for {config_dict['task']}, not for {task}.")
    try:
        return Checkpoint(model, directory, canonical_name, config_dict, load_file(directory / WEIGHTS_FILE))
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{WEIGHTS_FILE} of '{model}' is missing or damaged. {REDOWNLOAD_HINT}") from error


def migrate_format_2(checkpoint: Checkpoint) -> Checkpoint:
    """Return `checkpoint` in format 3. Retrieval heads of format 1 have format 2's names, so this covers them too."""
    if int(checkpoint.config_dict["format_version"]) > 2:
        return checkpoint
    config_dict = upgrade_config(checkpoint.config_dict) | {"format_version": 3}
    return replace(checkpoint, config_dict=config_dict, state_dict=upgrade_state_dict(checkpoint.state_dict))


def build_head[Config: HeadConfig, Module: torch.nn.Module](
    checkpoint: Checkpoint, config_type: type[Config], build_module: Callable[[Config], Module]
) -> LoadedHead[Module]:
    """Validate the config as `config_type`, call `build_module(config)`, and load the weights strictly."""
    config = _validate_config(checkpoint, config_type)
    if config.backbone.repo_id == BUNDLED_BACKBONE:
        backbone_id = replace(config.backbone, repo_id=str(checkpoint.directory.resolve() / BUNDLED_BACKBONE))
        config = config.model_copy(update={"backbone": backbone_id})
    module = build_module(config)
    try:
        module.load_state_dict(checkpoint.state_dict, strict=True)
    except RuntimeError as error:
        raise ModelError(
            f"The weights of '{checkpoint.model}' do not match its {CONFIG_FILE}. {REDOWNLOAD_HINT}"
        ) from error
    if not all(tensor.isfinite().all() for tensor in module.state_dict().values()):
        raise ModelError(f"The weights of '{checkpoint.model}' contain NaN or infinity. {REDOWNLOAD_HINT}")
    return LoadedHead(module.eval(), checkpoint.name, hash_file(checkpoint.directory / WEIGHTS_FILE))


def read_config_dict(directory: Path, model: str) -> dict[str, Any]:
    """Return config.json with only `format_version`, `task` and `backbone` validated. `model` is for error messages."""
    try:
        config_dict = dict(json.loads((directory / CONFIG_FILE).read_bytes()))
        if (version := int(config_dict["format_version"])) > FORMAT_VERSIONS.get(config_dict["task"], 1):
            raise ModelError(f"'{model}' was saved by a newer brdemo (format {version}). Upgrade brdemo to use it.")
        TypeAdapter(Task).validate_python(config_dict["task"])
        TypeAdapter(BackboneId).validate_python(config_dict["backbone"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"'{model}' is not a brdemo model: its {CONFIG_FILE} is missing or invalid.") from error
    return config_dict


def _validate_config[Config: HeadConfig](checkpoint: Checkpoint, config_type: type[Config]) -> Config:
    fields = {key: value for key, value in checkpoint.config_dict.items() if key not in ("format_version", "task")}
    try:
        return config_type.model_validate(fields)
    except ValidationError as error:
        first_error = error.errors()[0]
        field_path = ".".join(map(str, first_error["loc"]))
        raise ModelError(
            f"{CONFIG_FILE} of '{checkpoint.model}' is invalid at {field_path}: {first_error['msg']}."
        ) from error


def serialize_config(config_dict: Mapping[str, Any]) -> bytes:
    """Return `config_dict` as the UTF-8 content of config.json."""
    return (json.dumps(config_dict, indent=1, ensure_ascii=False) + "\n").encode()


def save_tensors(tensors: Mapping[str, torch.Tensor], path: Path) -> None:
    """Write `tensors`, from any device, to the safetensors file `path`."""
    try:
        save_file({key: tensor.cpu().contiguous() for key, tensor in tensors.items()}, path)
    except SafetensorError as error:
        raise ModelError(f"{path.name} could not be written ({error}). Free some disk space and try again.") from error


def validate_output_directory(directory: Path) -> None:
    """Raise `InputError` unless `directory` is absent or empty, and create its parent.

    Call it before training, so that an existing model is never overwritten and the error comes early.
    """
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} already exists and is not an empty directory. Choose another, or delete it.")
    directory.parent.mkdir(parents=True, exist_ok=True)


def save_head(
    directory: Path,
    module: torch.nn.Module,
    config: HeadConfig,
    card: str,
    backbone: Path | None = None,
    full_precision: bool = False,
) -> None:
    """Write a head to `directory` atomically, with its weights in float16 unless `full_precision`.

    `card` is the text of README.md, and `backbone` is a backbone's directory to bundle with the head.
    """
    validate_output_directory(directory)
    config_dict = {"format_version": FORMAT_VERSIONS[config.TASK], "task": config.TASK, **config.model_dump()}
    state_dict = {
        key: tensor.half() if tensor.is_floating_point() and not full_precision else tensor
        for key, tensor in module.state_dict().items()
    }
    with atomic_write(directory) as temp_path:
        temp_path.mkdir()
        (temp_path / CONFIG_FILE).write_bytes(serialize_config(config_dict))
        save_tensors(state_dict, temp_path / WEIGHTS_FILE)
        shutil.copymode(temp_path / CONFIG_FILE, temp_path / WEIGHTS_FILE)  # safetensors creates files with mode 0600.
        (temp_path / CARD_FILE).write_text(card, encoding="utf-8")
        if backbone:
            shutil.copytree(backbone, temp_path / BUNDLED_BACKBONE)
        if directory.exists():
            directory.rmdir()
