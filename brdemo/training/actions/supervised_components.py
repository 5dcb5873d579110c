"""Fitting a supervised head's linear probes, transition matrix and prototypes, which all have closed forms."""

import threading
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from brdemo.models.bridge_prompt.supervised.config import SupervisedConfig
from brdemo.models.bridge_prompt.supervised.head import SupervisedHead
from brdemo.training.actions.frame_dataset import FrameDataset, compute_class_weights
from brdemo.training.actions.input_blocks import list_input_blocks
from brdemo.training.loop import seed_context
from brdemo.utils.viterbi import find_runs

# A probe's L2 regularisation, as a fraction of the total variance of its inputs.
RIDGE_FRACTION = 1e-3
# Additive smoothing of the label bigram counts.
TRANSITION_PSEUDOCOUNT = 0.5
MAX_PROTOTYPES = 512

# Heads are created in several threads, which share the generator that initialises modules.
_seed_lock = threading.Lock()


def create_head(config: SupervisedConfig, dataset: FrameDataset, seed: int) -> SupervisedHead:
    """Return a head in which everything but the temporal models is fitted to `dataset`."""
    prototypes = compute_prototypes(dataset)
    with _seed_lock, seed_context(seed):
        head = SupervisedHead(config.model_copy(update={"num_prototypes": len(prototypes)}))
    head.prototypes, head.transition_matrix = prototypes, estimate_transition_matrix(dataset)
    input_scale = torch.cat([torch.full((block.size,), block.probe_scale) for block in list_input_blocks(config)])
    fit_probe(head.probe, dataset.inputs, dataset.classes, input_scale)
    assert head.substep_probe
    fit_probe(head.substep_probe, dataset.substep_inputs.flatten(0, 1), dataset.substep_classes.flatten())
    return head.eval()


def fit_probe(probe: nn.Linear, inputs: Tensor, classes: Tensor, input_scale: Tensor | float = 1) -> None:
    """Set the weights of `probe` by class-weighted ridge regression from `inputs * input_scale` to one-hot classes."""
    sample_weights = normalize(compute_class_weights(classes, probe.out_features)[classes], p=1, dim=0)
    inputs, targets = inputs * input_scale, one_hot(classes, probe.out_features).float()
    input_mean, target_mean = sample_weights @ inputs, sample_weights @ targets
    centered = inputs - input_mean
    weighted = sample_weights[:, None] * centered
    covariance = weighted.T @ centered
    ridge = (RIDGE_FRACTION * covariance.trace()).clamp_min(1e-9) * torch.eye(len(covariance))
    solution = torch.linalg.solve(covariance + ridge, weighted.T @ (targets - target_mean))
    probe.load_state_dict({"weight": solution.T * input_scale, "bias": target_mean - input_mean @ solution})


def estimate_transition_matrix(dataset: FrameDataset) -> Tensor:
    """Return label bigram penalties of shape (class_count, class_count), with a zero diagonal.

    Entry (i, j) is the negative log of the probability that class j follows class i, relative to a uniform choice.
    """
    counts = torch.full((dataset.class_count, dataset.class_count), TRANSITION_PSEUDOCOUNT)
    for video_index in dataset.video_indices.unique():
        runs = find_runs(dataset.classes[dataset.video_indices == video_index].numpy())
        for (previous_class, _, _), (next_class, _, _) in pairwise(runs):
            counts[previous_class, next_class] += 1
    likelihood_ratios = normalize(counts.fill_diagonal_(0), p=1, dim=1) * (dataset.class_count - 1)
    return -likelihood_ratios.fill_diagonal_(1).log()


def compute_prototypes(dataset: FrameDataset) -> Tensor:
    """Return the normalised mean scene embedding of each (video, class) pair, subsampled to `MAX_PROTOTYPES`."""
    _, groups = (dataset.video_indices * dataset.class_count + dataset.classes).unique(return_inverse=True)
    embeddings = dataset.scene_embeddings
    sums = torch.zeros(int(groups.max()) + 1, embeddings.shape[1]).index_add_(0, groups, embeddings)
    return normalize(sums[:: 1 + len(sums) // MAX_PROTOTYPES], dim=1)
