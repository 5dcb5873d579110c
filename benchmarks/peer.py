"""Compares `brdemo index --model fast` with clip-video-encode, on the same weights at one frame a second.

python -m benchmarks.peer DATA PYTHON [CLIPS]

PYTHON belongs to an environment of its own with clip-video-encode, which needs torch 1.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import run_measured
from brdemo.backbones.clip import get_backbone_by_name
from brdemo.backbones.open_clip_loader import OPEN_CLIP_WEIGHTS

# msrvtt-val has three frames a second.
PEER_SCRIPT = """
import sys
from clip_video_encode import clip_video_encode
weights, out, *videos = sys.argv[1:]
clip_video_encode(videos, out, take_every_nth=3, oc_model_name="ViT-B-32-quickgelu", pretrained=weights)
"""


def main(data: str, python: str, clips: str = "100") -> None:
    videos = sorted((Path(data) / "msrvtt-val").glob("*.mp4"))[: int(clips)]
    weights = get_backbone_by_name("fast").loader.directory / OPEN_CLIP_WEIGHTS
    with tempfile.TemporaryDirectory() as temp_directory:
        options = {"env": os.environ | {"BRDEMO_HOME": temp_directory}, "stdout": subprocess.DEVNULL}
        peer_seconds, _ = run_measured([python, "-c", PEER_SCRIPT, weights, temp_directory, *videos], **options)
        if len(list(Path(temp_directory).glob("*.npy"))) != len(videos):
            raise SystemExit("clip-video-encode did not encode every video.")
        brdemo_seconds, _ = run_measured(
            [sys.executable, "-m", "brdemo", "index", "--model", "fast", *videos], **options
        )
    print(
        f"clip-video-encode {peer_seconds:.1f} s, brdemo {brdemo_seconds:.1f} s, {peer_seconds / brdemo_seconds:.1f}x"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
