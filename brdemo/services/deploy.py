"""Deployment of the app to a Hugging Face Space."""

import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from huggingface_hub import get_token
from huggingface_hub.errors import RepositoryNotFoundError

from brdemo import settings
from brdemo.checkpoints.publish import collect_files, collect_head_files, publish_model
from brdemo.checkpoints.registry import get_model_entry
from brdemo.checkpoints.serialization import Task, get_pretrained_directory
from brdemo.errors import InputError
from brdemo.gallery.gallery import Gallery
from brdemo.gallery.hub_dataset import HUB_PREFIX
from brdemo.hub.errors import translate_hub_errors
from brdemo.hub.upload import Repository, UploadFiles, validate_space_size
from brdemo.utils.progress import ProgressCallback, no_progress

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
SOURCE_FILE_PATTERNS = [f"**/*.{suffix}" for suffix in ("py", "css", "js", "html", "txt", "json", "safetensors")]
# The README embeds images from docs/ and links to its pages.
ROOT_FILE_PATTERNS = ("docs/*", "CHANGELOG.md", "README.md", "requirements.txt", "app.py")
HEAD_NAMES: dict[Task, str] = {"actions": "actions", "retrieval": "search"}
TOKEN_SECRET = "HF_TOKEN"
# The newest torch release that ZeroGPU's documentation lists. Every Space gets it, since its hardware can change later.
ZEROGPU_TORCH_REQUIREMENT = "torch==2.13.0"


def collect_app_files() -> UploadFiles:
    """Return the app's source, pretrained heads, docs and requirements, keyed by their path in the Space."""
    # ROOT_FILE_PATTERNS are inside the package in a wheel, and beside it in a checkout.
    root_directory = PACKAGE_DIRECTORY / "space" if (PACKAGE_DIRECTORY / "space").is_dir() else PACKAGE_DIRECTORY.parent
    source_files = collect_files(PACKAGE_DIRECTORY, "brdemo/", SOURCE_FILE_PATTERNS)
    head_files = collect_files(get_pretrained_directory("actions", "fast").parent, "weights_cards/", ["*/*"])
    excluded_prefixes = ("brdemo/space/", "brdemo/weights_cards/")
    return (
        {name: path for name, path in source_files.items() if not name.startswith(excluded_prefixes)}
        | head_files
        | collect_files(root_directory, "", ROOT_FILE_PATTERNS)
        | {"requirements.txt": _pin_torch((root_directory / "requirements.txt").read_text(encoding="utf-8")).encode()}
    )


def _pin_torch(requirements: str) -> str:
    return re.sub(r"(?m)^torch(?![\w.-]).*$", ZEROGPU_TORCH_REQUIREMENT, requirements)


def deploy_space(
    space: str,
    *,
    gallery: str | Path | None = None,
    models: Sequence[str | Path] = (),
    hardware: str | None = None,
    public: bool = False,
    publish_heads: bool = False,
    read_token: str | None = None,
    progress: ProgressCallback = no_progress,
) -> str:
    """Create or update the Space `space`, and return its URL. An omitted `gallery` or `models` is left as deployed.

    With `publish_heads`, both heads are published as model repositories named after the Space, which loads them from
    there. `read_token` is stored as the Space's HF_TOKEN secret, for reading private repositories.
    """
    repository = Repository(space, "space")
    _validate_read_token(repository, read_token, is_required=publish_heads and not public)
    heads = _select_heads(gallery) if publish_heads else {}
    files, replaced_prefixes, variables = collect_app_files(), ["brdemo/", "weights_cards/", "docs/"], {}
    for prefix, model_files in _collect_model_files(models).items():
        files |= model_files
        replaced_prefixes.append(prefix)
        variables["BRDEMO_MODELS"] = "models"
    with ExitStack() as stack:
        if gallery:
            replaced_prefixes.append("gallery/")
            is_on_hub = str(gallery).startswith(HUB_PREFIX)
            variables["BRDEMO_GALLERY"] = str(gallery) if is_on_hub else "gallery"
            files |= {} if is_on_hub else stack.enter_context(Gallery(gallery).export_portable_files("gallery/"))
        validate_space_size(space, files)
        # Create the Space before publishing heads: this is the step that fails for an account without a paid plan.
        repository.create(public, space_sdk="gradio", space_hardware=hardware)
        for task, model in heads.items():
            hub_id = publish_model(model, get_head_repo_id(space, task), task, public=public)
            variables[f"BRDEMO_{task.upper()}_MODEL"] = hub_id
        repository.update(files, replaced_prefixes, progress)
    with translate_hub_errors(space, "space", writing=True):
        if read_token:
            repository.api.add_space_secret(space, TOKEN_SECRET, read_token)
        for name, value in variables.items():
            repository.api.add_space_variable(space, name, value)
        if hardware:  # `create` sets the hardware only on a new Space.
            repository.api.request_space_hardware(space, hardware)  # type: ignore[arg-type]
    return f"{repository.api.endpoint}/spaces/{space}"


def get_head_repo_id(space: str, task: Task) -> str:
    """Return the model repository that holds the `task` head of `space`."""
    return f"{space}-{HEAD_NAMES[task]}"


def _select_heads(gallery: str | Path | None) -> dict[Task, str]:
    """Return the default head of each task. The model that indexed `gallery` overrides the retrieval default."""
    retrieval_model = (
        Gallery(gallery).model if gallery else settings.get_default_retrieval_model() or settings.DEFAULT_MODEL
    )
    heads: dict[Task, str] = {"actions": settings.get_default_actions_model(), "retrieval": retrieval_model}
    for task, model in heads.items():
        collect_head_files(model, task)  # Raises for an unpublishable head before any repository is created.
    return heads


def _collect_model_files(models: Sequence[str | Path]) -> dict[str, UploadFiles]:
    """Return the files of each of `models`, keyed by its directory prefix in the Space."""
    files_by_prefix = {}
    for entry in (get_model_entry(str(model)) for model in models):
        name = entry.name.partition("@")[0].rpartition("/")[2] if entry.source == "downloaded" else entry.name
        if (prefix := f"models/{name}/") in files_by_prefix:
            raise InputError(f"Two of the models are named '{entry.name}'. Rename the directory of one of them.")
        files_by_prefix[prefix] = collect_head_files(entry.model, entry.task, prefix)
    return files_by_prefix


def _validate_read_token(repository: Repository, read_token: str | None, is_required: bool) -> None:
    advice = "Make a read-only token in your Hugging Face settings, and put it in BRDEMO_READ_TOKEN."
    if read_token and read_token == get_token():
        raise InputError(f"The token that you publish with is never copied to a Space. {advice}")
    if read_token or not is_required:
        return
    with translate_hub_errors(repository.repo_id, "space", writing=True), suppress(RepositoryNotFoundError):
        if TOKEN_SECRET in repository.api.get_space_secrets(repository.repo_id):
            return
    raise InputError(f"The Space could not read private heads, so nothing was uploaded. {advice} Or add --public.")
