"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from brdemo.settings import Decoder

ModelOption = Annotated[
    str | None,
    Option(
        "--model", metavar="M", help="accurate (the default), fast, a trained model's name, a directory or a Hub id."
    ),
]
CreditOption = Annotated[
    str | None, Option("--credit", metavar="TEXT", help="The data's source and licence, for the model card.")
]
GalleryOption = Annotated[
    str | None,
    Option("--gallery", metavar="DIR", help="A directory, or hf://datasets/OWNER/NAME. Default: the app's gallery."),
]
JsonOption = Annotated[bool, Option("--json", help="Write one JSON object per line.")]
DecoderOption = Annotated[Decoder, Option("--decoder", help="The video decoding library.")]
RayAddressOption = Annotated[
    str | None, Option("--ray", metavar="ADDRESS", help="Extract features on this Ray cluster.")
]
OutputDirectoryOption = Annotated[Path, Option("--out", metavar="DIR", help="The output directory to create.")]
StepCountOption = Annotated[
    int | None, Option("--steps", min=1, help="The number of training steps. Default: chosen automatically.")
]
SplitOption = Annotated[
    int, Option("--split", min=1, help="The number of the split in splits/, for a dataset with groundTruth/.")
]
AnnotationPathsOption = Annotated[
    list[Path] | None,
    Option("--segments", metavar="FILE", help="An annotation file to use instead of segments.csv. Repeatable."),
]
FromScratchOption = Annotated[
    bool,
    Option(
        "--from-scratch", help="Train a new head. --model then names a backbone: accurate, fast, paper or a Hub id."
    ),
]
