"""The CPU time of four regions, against four encodings and one decoding of the same video.

python -m benchmarks.regions VIDEO [MODEL]

Every sample is encoded, so that each pass encodes the same number of images for each region.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from brdemo.backbones.clip import get_backbone_by_name
from brdemo.features.extraction import extract_features
from brdemo.features.sampler import SamplingOptions
from brdemo.regions import Region
from brdemo.sources import with_region
from brdemo.utils.progress import no_progress

QUADRANTS = [Region(f"{x} {y}", x, y, 0.5, 0.5) for x in (0, 0.5) for y in (0, 0.5)]


def get_decoder_seconds() -> float:
    """Return the CPU time of the decoder processes, which stay alive between videos."""
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def measure_cpu_seconds(function: Callable[[], object]) -> tuple[float, float]:
    """Return the CPU time of `function` in this process, which encodes, and in the decoder processes."""
    encoding_start, decoding_start = time.process_time(), get_decoder_seconds()
    function()
    return time.process_time() - encoding_start, get_decoder_seconds() - decoding_start


def main(video: Path, model: str = "fast") -> None:
    encoder = get_backbone_by_name(model)

    def extract_uncached(paths: list[Path]) -> None:
        encoder.cache.clear()
        for result in extract_features(encoder, paths, SamplingOptions(), "", no_progress):
            if isinstance(result, Exception):
                raise result

    extract_uncached([video])  # Loads the tower and starts the decoders.
    encoding, decoding = measure_cpu_seconds(lambda: extract_uncached([video]))
    regions = measure_cpu_seconds(lambda: extract_uncached([with_region(video, region) for region in QUADRANTS]))
    print("| CPU seconds | Encoding | Decoding and scaling | Total |\n|---|---|---|---|")
    rows = {"Whole frame": (encoding, decoding), "Four regions": regions, "Budget": (4 * encoding, decoding)}
    for name, seconds in rows.items():
        print(f"| {name} | {seconds[0]:.1f} | {seconds[1]:.1f} | {sum(seconds):.1f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.environ["BRDEMO_VECTOR_CACHE"] = directory
        main(Path(sys.argv[1]), *sys.argv[2:])
