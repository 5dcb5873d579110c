"""Commands that list, download, publish, adapt and convert models, and publish galleries and Spaces."""

import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import brdemo
from brdemo.cli.options import GalleryOption, JsonOption, OutputDirectoryOption
from brdemo.cli.output import print_json, show_progress_bar
from brdemo.utils.tables import read_lines

RepoIdArgument = Annotated[str, Argument(metavar="OWNER/NAME")]
PublicOption = Annotated[bool, Option("--public", help="Make the repository public. Default: private.")]
TaskOption = Annotated[
    Literal["actions", "retrieval"], Option(help="Which pretrained head 'accurate' or 'fast' means.")
]


def list_models(
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="Print this model's card.")] = None,
    task: TaskOption = "actions",
    as_json: JsonOption = False,
) -> None:
    """List the pretrained, trained and downloaded models."""
    from brdemo.checkpoints.model_card import format_scores
    from brdemo.checkpoints.registry import get_model_entry

    if model:
        print(get_model_entry(model, task).card.strip())
        return
    for entry in brdemo.list_models():
        metadata = entry.to_dict()
        if as_json:
            print_json(metadata | {"model": entry.model})
        else:
            size, scores = f"{metadata['megabytes']:7.1f} MB", format_scores(metadata["scores"])
            print(f"{entry.task:9}  {entry.source:10}  {size}  {entry.model:8}  {scores}".rstrip())


def pull_model(model: Annotated[str, Argument(metavar="OWNER/NAME[@REVISION]")]) -> None:
    """Download a model from the Hugging Face Hub, and check that it runs."""
    entry = brdemo.pull_model(model)
    print(f"Pulled a model for {entry.task}. Use it with --model {entry.model}")


def publish_model(
    model: Annotated[str, Argument(metavar="MODEL", help="accurate, fast, a trained model's name or a directory.")],
    repo_id: RepoIdArgument,
    task: TaskOption = "actions",
    public: PublicOption = False,
) -> None:
    """Upload a model to the Hugging Face Hub."""
    print(f"Published. Use it with --model {brdemo.publish_model(model, repo_id, task, public=public)}")


def publish_gallery(
    repo_id: RepoIdArgument, gallery_location: GalleryOption = None, public: PublicOption = False
) -> None:
    """Upload a gallery, with its videos, as a dataset on the Hugging Face Hub."""
    with show_progress_bar() as progress:
        gallery_url = brdemo.Gallery(gallery_location).publish(repo_id, public=public, progress=progress)
    print(f"Published. Use it with --gallery {gallery_url}")


def deploy_space(
    space: RepoIdArgument,
    gallery_location: Annotated[
        str | None, Option("--gallery", metavar="DIR", help="A gallery to include, or one on the Hub.")
    ] = None,
    model_paths: Annotated[
        list[str] | None, Option("--model", metavar="DIR", help="Include this trained model. Repeatable.")
    ] = None,
    hardware: Annotated[str | None, Option(help="zero-a10g (ZeroGPU) is free. Any other needs a paid plan.")] = None,
    publish_heads: Annotated[
        bool,
        Option("--publish-heads", help="Publish both heads as NAME-actions and NAME-search, for the Space to pull."),
    ] = False,
    public: PublicOption = False,
) -> None:
    """Create or update a Hugging Face Space that runs this app."""
    from brdemo.services.deploy import HEAD_NAMES, get_head_repo_id

    with show_progress_bar() as progress:
        space_url = brdemo.deploy_space(
            space,
            gallery=gallery_location,
            models=model_paths or (),
            hardware=hardware,
            public=public,
            publish_heads=publish_heads,
            read_token=os.environ.get("BRDEMO_READ_TOKEN"),
            progress=progress,
        )
    if publish_heads:
        print(f"Published the heads {' and '.join(get_head_repo_id(space, task) for task in HEAD_NAMES)}.")
    print(f"Deployed. It is being built at {space_url}")


def adapt_backbone(
    backbone: Annotated[
        str, Argument(metavar="BACKBONE", help="An open_clip model's Hub id or directory, or 'paper' for CLIP B/16.")
    ],
    output_directory: OutputDirectoryOption,
) -> None:
    """Adapt the action and retrieval models to another backbone, without training data."""
    with show_progress_bar() as progress:
        adapted = brdemo.adapt_backbone(backbone, output_directory, progress)
    print(f"Saved. Use --model {adapted.actions} for actions, and --model {adapted.retrieval} for search.")


def convert_checkpoint(
    checkpoint_path: Annotated[Path, Argument(metavar="CHECKPOINT.pt")],
    labels_path: Annotated[Path, Option("--labels", metavar="FILE", help="The training labels, one per line.")],
    output_directory: OutputDirectoryOption,
) -> None:
    """Convert an official Bridge-Prompt checkpoint to a brdemo model."""
    with show_progress_bar() as progress:
        model_directory = brdemo.convert_checkpoint(
            checkpoint_path, read_lines(labels_path), output_directory, progress
        )
    print(f"Saved. Use it with --model {model_directory}")
