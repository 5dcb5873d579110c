"""A small second RIVRL that classifies each frame, from a window around it, into the training captions.

This is not in the paper. Training it leaves the main head unchanged, so other queries and videos are unaffected.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, normalize

from brdemo.models.rivrl.config import BRANCHES, MomentClassifierConfig
from brdemo.models.rivrl.hybrid_space import HybridEmbedding, HybridProjection, generalized_jaccard
from brdemo.models.rivrl.video_branches import IntensiveReadingBranch, PreviewingBranch

WINDOW_BATCH_SIZE = 2048


class MomentClassifier(nn.Module):
    """Per-frame classifier over `num_captions` training captions and a background class."""

    input_mean: Tensor
    components: Tensor
    """(embed_dim, num_components): scaled principal components of the training frames."""
    prototypes: Tensor
    """(num_prototypes, embed_dim): centred embeddings of the training spans, for out-of-distribution detection."""
    caption_embeddings: Tensor
    """(num_captions, embed_dim): centred embeddings of the training captions."""

    def __init__(self, config: MomentClassifierConfig, embed_dim: int) -> None:
        super().__init__()
        self.config = config
        # Per frame: its components, their difference from the centre frame's, its motion, and its offset.
        input_dim = 2 * config.num_components + 2
        self.previewing = PreviewingBranch(input_dim, config.hidden_dim)
        self.intensive = IntensiveReadingBranch(
            input_dim, self.previewing.output_dim, config.hidden_dim, config.granularities
        )
        self.video_projections, self.text_projections = (
            nn.ModuleList(
                HybridProjection(dim, config.hidden_dim, config.num_concepts, False, config.space) for dim in dims
            )
            for dims in ((self.previewing.output_dim, self.intensive.output_dim), (embed_dim,) * len(BRANCHES))
        )
        self.no_caption = nn.Parameter(normalize(torch.randn(1, embed_dim), dim=1))
        self.register_buffer("input_mean", torch.zeros(embed_dim))
        self.register_buffer("components", torch.zeros(embed_dim, config.num_components))
        self.register_buffer("prototypes", torch.zeros(config.num_prototypes, embed_dim))
        self.register_buffer("caption_embeddings", torch.zeros(config.num_captions, embed_dim))

    def project_frames(self, frame_embeddings: Tensor) -> Tensor:
        """Return each frame's principal components and log motion: (time, embed_dim) -> (time, num_components + 1)."""
        projected = (frame_embeddings - self.input_mean) @ self.components
        distances = projected.diff(dim=0).square().mean(1).sqrt()
        motion = (
            torch.cat([distances[:1], (distances[1:] + distances[:-1]) / 2, distances[-1:]])
            if len(distances)
            else distances.new_zeros(1)
        )
        return torch.cat([projected, 2 * (motion[:, None] + 0.1).log()], 1)

    def forward_video(self, windows: Tensor) -> list[HybridEmbedding]:
        """Return each branch's embedding of `windows` (windows, time, num_components + 1)."""
        window_count, length, _ = windows.shape
        differences = (windows - windows[:, length // 2, None])[..., :-1]
        offsets = torch.linspace(-2, 2, length, device=windows.device)[None, :, None].expand(window_count, -1, -1)
        inputs = torch.cat([windows, differences, offsets], 2)
        valid = windows.new_ones(window_count, length, dtype=torch.bool)
        preview = self.previewing(inputs, valid)
        branch_outputs = (preview, self.intensive(inputs, valid, preview))
        return [projection(output) for projection, output in zip(self.video_projections, branch_outputs, strict=True)]

    def forward_text(self) -> list[HybridEmbedding]:
        """Return each branch's embedding of the training captions, followed by the background class."""
        class_embeddings = torch.cat([self.caption_embeddings, self.no_caption])
        return [projection(class_embeddings - class_embeddings.mean(0)) for projection in self.text_projections]

    def compute_logits(self, videos: Sequence[HybridEmbedding], texts: Sequence[HybridEmbedding]) -> Tensor:
        """Return logits of shape (branches, windows, num_captions + 1)."""
        weight = self.config.concept_weight
        scores = [
            (1 - weight) * video.latent @ text.latent.T + weight * generalized_jaccard(video.concepts, text.concepts)
            for video, text in zip(videos, texts, strict=True)
        ]
        return self.config.logit_scale * torch.stack(scores)

    @torch.no_grad()
    def predict_probs(self, frame_embeddings: Tensor, branches: Sequence[str] = BRANCHES) -> Tensor:
        """Return smoothed probabilities, averaged over `branches`: (time, embed_dim) -> (time, num_captions)."""
        sequence, texts = self.project_frames(frame_embeddings), self.forward_text()
        branch_indices = torch.tensor([BRANCHES.index(branch) for branch in branches])
        offsets = torch.arange(
            -self.config.window_radius, self.config.window_radius + 1, device=frame_embeddings.device
        )
        probs = []
        for centers in torch.arange(len(frame_embeddings), device=frame_embeddings.device).split(WINDOW_BATCH_SIZE):
            windows = sequence[(centers[:, None] + offsets).clamp(0, len(frame_embeddings) - 1)]
            probs.append(
                self.compute_logits(self.forward_video(windows), texts)[branch_indices].softmax(2).mean(0)[:, :-1]
            )
        radius = self.config.smoothing_radius
        return avg_pool1d(torch.cat(probs).T, 2 * radius + 1, 1, radius, count_include_pad=False).T

    def is_in_distribution(self, centered_frames: Tensor) -> Tensor:
        """Return a mask (time,) of the `centered_frames` (time, embed_dim) that resemble the training videos."""
        return (centered_frames @ self.prototypes.T).amax(1) >= self.config.ood_threshold

    def match_captions(self, query_embeddings: Tensor) -> Tensor:
        """Return a mask (num_captions,) of the captions that a query paraphrases.

        `query_embeddings` (variants, embed_dim) holds a centred embedding for each normalised form of the query.
        """
        cosines = (self.caption_embeddings @ query_embeddings.T).amax(1)
        return (cosines >= self.config.paraphrase_threshold) & (
            cosines >= cosines.max() - self.config.paraphrase_tolerance
        )
