"""Train a pretrained retrieval head from scratch, on Flickr8k images and MSR-VTT captions.

python -m recipes.retrieval MODEL FLICKR_IMAGES FLICKR_TOKENS MSRVTT_CAPTIONS OUT
"""

import csv
import gzip
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from brdemo.backbones.clip import BACKBONES
from brdemo.checkpoints.serialization import validate_output_directory
from brdemo.cli.output import show_progress_bar
from brdemo.datasets.captions import read_captions_only
from brdemo.datasets.retrieval_dataset import load_retrieval_dataset
from brdemo.training.retrieval.pipeline import TrainingOptions, train_head
from brdemo.utils.tables import normalize_text
from recipes.resize_mode import apply_pretrained_resize_mode

IMAGE_COUNT = 3000
# By model: captions per Flickr8k image and per MSR-VTT clip. The larger text tower is twelve times slower.
CAPTION_COUNTS = {"accurate": (2, 4), "paper": (2, 4), "fast": (5, 8)}


def write_captions(path: Path, pairs: Iterable[tuple[str, str]], captions_per_video: int) -> None:
    """Write a CSV of (video, caption) `pairs`, with up to `captions_per_video` evenly spaced distinct captions each."""
    captions_by_video = defaultdict(list)
    for video, caption in pairs:
        captions_by_video[video].append(normalize_text(caption))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["video", "caption"])
        for video, captions in captions_by_video.items():
            distinct = list(dict.fromkeys(captions))
            stride = max(1, len(distinct) // captions_per_video)
            writer.writerows((video, caption) for caption in distinct[::stride][:captions_per_video])


def main(model: str, image_directory: str, tokens_path: str, msrvtt_path: str, output_directory: str) -> None:
    validate_output_directory(Path(output_directory))
    captions_per_image, captions_per_clip = CAPTION_COUNTS[model]
    with tempfile.TemporaryDirectory() as temp_directory, gzip.open(msrvtt_path, "rt", encoding="utf-8") as msrvtt_file:
        directory = Path(temp_directory)
        image_paths = sorted(Path(image_directory).glob("*.jpg"))[:IMAGE_COUNT]
        image_names = {Path(shutil.copy(path, directory)).name for path in image_paths}
        lines = (line.split("\t", 1) for line in Path(tokens_path).read_text(encoding="utf-8").splitlines())
        image_captions = ((name, caption) for key, caption in lines if (name := key.split("#")[0]) in image_names)
        write_captions(directory / "captions.csv", image_captions, captions_per_image)
        clip_captions = ((row["video"], row["caption"]) for row in csv.DictReader(msrvtt_file))
        write_captions(directory / "msrvtt.csv", clip_captions, captions_per_clip)
        videos = load_retrieval_dataset(directory, "train", ()) + read_captions_only(directory / "msrvtt.csv")
        options = TrainingOptions(
            model=model,
            data_arguments=["FOLDER", "--captions-only", "msrvtt.csv"],
            from_scratch=True,
            sentence_vector="backbone",
            public_captions=True,
            steps=None,
            credit=None,
            resize_mode=apply_pretrained_resize_mode(BACKBONES[model], "retrieval").resize_mode,
        )
        with show_progress_bar() as progress:
            train_head(videos, Path(output_directory), options, progress)


if __name__ == "__main__":
    main(*sys.argv[1:])
