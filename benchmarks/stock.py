"""The stock pipeline: decord at full size and 2 frames a second, PIL, open_clip's preprocessing, and fp32
(autocast on a GPU)."""

from pathlib import Path

import open_clip
import torch
from PIL import Image

from benchmarks.timing import time_stage

import decord  # isort: skip  # It crashes if loaded before torch.


class StockPipeline:
    def __init__(self, backbone_directory: Path) -> None:
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        with time_stage("load"):
            name = f"local-dir:{backbone_directory}"
            self.model, _, self.preprocess = open_clip.create_model_and_transforms(name, device=self.device)
        self.model.eval()

    @torch.no_grad()
    def encode(self, video: Path) -> torch.Tensor:
        with time_stage("decode"):
            reader = decord.VideoReader(str(video))
        step, batches, embeddings = reader.get_avg_fps() / 2, [], []
        for indices in torch.arange(step / 2, len(reader), step).long().split(16):
            with time_stage("decode"):
                frames = reader.get_batch(indices.tolist()).asnumpy()
            with time_stage("preprocess"):
                batches.append(torch.stack([self.preprocess(Image.fromarray(frame)) for frame in frames]))
        del reader  # Frees the decoder's threads and memory, so that they do not slow the encoder.
        for pixels in batches:
            with time_stage("encode"), torch.autocast(self.device, enabled=self.device == "cuda"):
                embeddings.append(self.model.encode_image(pixels.to(self.device), normalize=True).float().cpu())
        return torch.cat(embeddings)
