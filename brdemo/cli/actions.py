"""Commands that train and evaluate action recognition models, and export frame features."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import brdemo
from brdemo import settings
from brdemo.cli.options import (
    AnnotationPathsOption,
    CreditOption,
    DecoderOption,
    FromScratchOption,
    JsonOption,
    ModelOption,
    OutputDirectoryOption,
    SplitOption,
    StepCountOption,
)
from brdemo.cli.output import print_scores, show_progress_bar

if TYPE_CHECKING:
    from brdemo.training.actions.train import TrainingResult

DatasetArgument = Annotated[Path, Argument(metavar="FOLDER", help="Videos with segments.csv, or with groundTruth/.")]
SubjectOption = Annotated[
    str | None, Option("--subject", metavar="NAME", help="The subject to read from a BORIS table that has several.")
]
RegionsOption = Annotated[
    list[str] | None,
    Option("--region", metavar="NAME=X,Y,WIDTH,HEIGHT", help="A region that the annotations name. Repeatable."),
]


def train_actions(
    directory: DatasetArgument,
    output_directory: OutputDirectoryOption,
    annotation_paths: AnnotationPathsOption = None,
    model: Annotated[
        str | None,
        Option(
            "--model",
            metavar="M",
            help="accurate reads optical flow and DINOv2. fast reads flow alone, trains in seconds and downloads "
            "nothing. With --from-scratch or --tune-backbone, the backbone.",
        ),
    ] = None,
    from_scratch: FromScratchOption = False,
    tune_backbone: Annotated[
        bool, Option("--tune-backbone", help="Fine-tune the backbone that --model names, as the paper does. Resumable.")
    ] = False,
    split: SplitOption = 1,
    subject: SubjectOption = None,
    regions: RegionsOption = None,
    step_count: StepCountOption = None,
    credit: CreditOption = None,
    batch_size: Annotated[int, Option("--batch", min=2, help="Windows per step, with --tune-backbone.")] = 12,
    block_count: Annotated[
        int | None,
        Option("--blocks", min=1, help="With --tune-backbone, tune only this many last blocks of each tower."),
    ] = None,
    decoder: DecoderOption = "pyav",
) -> None:
    """Train an action recognition model on labelled segments."""
    with settings.decoding_with(decoder), show_progress_bar() as progress:
        result = brdemo.train_actions(
            directory,
            output_directory,
            model or settings.DEFAULT_MODEL,
            from_scratch=from_scratch,
            tune_backbone=tune_backbone,
            segments=annotation_paths or (),
            split=split,
            subject=subject,
            regions=regions,
            steps=step_count,
            credit=credit,
            batch=batch_size,
            blocks=block_count,
            progress=progress,
        )
    if not (from_scratch or tune_backbone):
        _print_cross_validation(result)
    print(f"Saved. Use it with --model {result.folder}")


def _print_cross_validation(result: "TrainingResult") -> None:
    from brdemo.evaluation.cross_validation import LABEL_COLUMNS, NO_CROSS_VALIDATION_MESSAGE

    if (cross_validation := result.cross_validation) is None:
        print(NO_CROSS_VALIDATION_MESSAGE)
        return
    print(cross_validation.format_summary())
    rows = [LABEL_COLUMNS, *(score.to_table_row() for score in cross_validation.labels)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    print(cross_validation.describe_sample_size())


def evaluate_actions(
    directory: DatasetArgument,
    annotation_paths: AnnotationPathsOption = None,
    model: ModelOption = None,
    split: SplitOption = 1,
    subject: SubjectOption = None,
    regions: RegionsOption = None,
    no_labels: Annotated[
        bool, Option("--no-labels", help="Use the built-in vocabulary, and ignore label names in scoring.")
    ] = False,
    decoder: DecoderOption = "pyav",
    as_json: JsonOption = False,
) -> None:
    """Evaluate an action recognition model, and a baseline without its fusion module."""
    with settings.decoding_with(decoder), show_progress_bar() as progress:
        scores = brdemo.evaluate_actions(
            directory,
            model or settings.get_default_actions_model(),
            segments=annotation_paths or (),
            split=split,
            subject=subject,
            regions=regions,
            no_labels=no_labels,
            progress=progress,
        )
    print_scores(scores, as_json)


def export_frame_features(
    input_path: Annotated[Path, Argument(metavar="FOLDER", help="A directory of videos, or one video.")],
    output_directory: OutputDirectoryOption,
    model: ModelOption = None,
    frame_step: Annotated[
        int, Option("--every", min=1, help="Encode every Nth frame, and repeat its embedding in between.")
    ] = 1,
    decoder: DecoderOption = "pyav",
) -> None:
    """Export per-frame features for ASFormer and MS-TCN."""
    from brdemo.datasets.feature_export import export_features

    backbone = brdemo.Recognizer(model or settings.get_default_actions_model()).backbone
    with settings.decoding_with(decoder), show_progress_bar() as progress:
        output_paths = export_features(backbone, input_path, output_directory, frame_step, progress)
    print(f"Wrote {len(output_paths)} arrays to {output_directory}")
