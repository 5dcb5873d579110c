"""Embeddings of the same calibration images under two backbones, and statistics that compare them.

The images are too few to fit a threshold on. But the offset between two backbones' scores is similar on any data, so a
threshold that was fitted for the source backbone is shifted by the offset measured here.
"""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import normalize

from brdemo.backbones.clip import ClipBackbone
from brdemo.datasets.examples.packaged_media import load_calibration_images


@dataclass(frozen=True)
class PairedEmbeddings:
    """L2-normalised embeddings of the calibration images."""

    source: Tensor  # (images, source embed_dim)
    target: Tensor  # (images, target embed_dim)

    @classmethod
    def from_backbones(cls, source: ClipBackbone, target: ClipBackbone) -> "PairedEmbeddings":
        """Encode the bundled calibration images with both backbones."""
        return cls(_encode_calibration_images(source), _encode_calibration_images(target))

    def compute_distance_ratio(self) -> float:
        """Return the mean pairwise cosine distance of the target embeddings over that of the source embeddings."""
        return float((1 - self.target @ self.target.T).mean() / (1 - self.source @ self.source.T).mean())

    def compute_std_ratio(self, source_texts: Tensor, target_texts: Tensor) -> float:
        """Return the target-to-source ratio of the standard deviation of an image's similarities to the texts.

        The arguments embed the same texts with each backbone, and have shape (texts, embed_dim).
        """
        if len(source_texts) < 2:
            return 1.0
        return float((self.target @ target_texts.T).std(1).mean() / (self.source @ source_texts.T).std(1).mean())


def _encode_calibration_images(backbone: ClipBackbone) -> Tensor:
    return normalize(backbone.encode_images(load_calibration_images(backbone.transform)), dim=1)


def shift_threshold(threshold: float, source_scores: Tensor, target_scores: Tensor, quantile: float) -> float:
    """Shift `threshold`, which was fitted as a `quantile` of negative pairs' scores, by that quantile's change."""
    return threshold + float(target_scores.quantile(quantile) - source_scores.quantile(quantile))
