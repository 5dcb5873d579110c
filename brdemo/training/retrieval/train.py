"""`train_retrieval`: load a captioned or labelled dataset, and run the retrieval training pipeline on it."""

from pathlib import Path

from brdemo.checkpoints.serialization import validate_output_directory
from brdemo.datasets.captions import read_captions_only
from brdemo.datasets.retrieval_dataset import AnnotationPaths, load_retrieval_dataset, segments_to_captions
from brdemo.errors import InputError
from brdemo.models.rivrl.config import SentenceVector
from brdemo.segments import LabelledVideos
from brdemo.settings import DEFAULT_MODEL
from brdemo.training.retrieval.pipeline import TrainingOptions, train_head
from brdemo.utils.progress import ProgressCallback, no_progress


def train_retrieval(
    folder: str | Path | LabelledVideos,
    out: str | Path,
    model: str = DEFAULT_MODEL,
    *,
    segments: AnnotationPaths = (),
    from_scratch: bool = False,
    sentence_vector: SentenceVector = "backbone",
    captions_only: str | Path | None = None,
    public_captions: bool = False,
    steps: int | None = None,
    credit: str | None = None,
    progress: ProgressCallback = no_progress,
) -> Path:
    """Train a retrieval model on the dataset in `folder`, save it in the directory `out`, and return that path.

    Clip-level captions fine-tune `model`. Captioned spans and labelled `segments` train its moment classifier. With
    `from_scratch`, `model` names a backbone for a new head. `captions_only` is a table of captions without videos, and
    `credit` states the data's source and terms on the model card. The model stores no readable caption unless both
    `from_scratch` and `public_captions` are set.
    """
    validate_output_directory(Path(out))
    if sentence_vector != "backbone" and not from_scratch:
        raise InputError(f"--sentence-vector {sentence_vector} needs a new head: add --from-scratch.")
    if isinstance(folder, LabelledVideos):
        videos, data_arguments = segments_to_captions(folder), ["FOLDER"]
    else:
        videos, data_arguments = load_retrieval_dataset(Path(folder), "train", segments), [Path(folder).resolve().name]
    for annotation_path in [segments] if isinstance(segments, str | Path) else segments:
        data_arguments += ["--segments", Path(annotation_path).name]
    if captions_only:
        videos += read_captions_only(Path(captions_only))
        data_arguments += ["--captions-only", Path(captions_only).name]
    options = TrainingOptions(model, data_arguments, from_scratch, sentence_vector, public_captions, steps, credit)
    return train_head(videos, Path(out), options, progress)
