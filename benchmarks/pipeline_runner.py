"""One timed process of `benchmarks.speed`: the stock pipeline, or brdemo's command line with stage timers."""

import json
import sys
from pathlib import Path

from benchmarks.timing import stage_seconds, time_calls, time_generator, time_stage
from brdemo.runtime.process import configure_process, skip_interpreter_teardown


def run_stock_pipeline(home: Path, model: str, *videos: str) -> None:
    from safetensors.torch import save_file

    from benchmarks.stock import StockPipeline
    from brdemo.backbones.clip import get_backbone_by_name

    pipeline = StockPipeline(get_backbone_by_name(model).loader.directory)
    save_file({video: pipeline.encode(Path(video)) for video in videos}, home / "embeddings")


def run_brdemo(*arguments: str) -> None:
    configure_process()

    from brdemo.actions.recognizer import Recognizer
    from brdemo.backbones.clip import ClipBackbone
    from brdemo.cli.main import main
    from brdemo.features.local_backend import LocalBackend

    # Decoding and encoding overlap, so they share one timer.
    time_generator(LocalBackend, "extract_videos", "feature extraction")
    time_calls(ClipBackbone, "encode_texts", "text")
    time_calls(Recognizer, "predict", "head")
    main(list(arguments))


if __name__ == "__main__":
    home, name, *arguments = sys.argv[1:]
    try:
        with skip_interpreter_teardown(), time_stage("start-up and other"):
            run_stock_pipeline(Path(home), *arguments) if name == "stock" else run_brdemo(name, *arguments)
    finally:
        (Path(home) / "stages.json").write_text(json.dumps(stage_seconds))
