import torch
from torch.nn.functional import normalize

from brdemo.evaluation.retrieval_baselines import _compute_ablation_scores
from brdemo.retrieval.retriever import Retriever
from tests.gallery.helpers import create_span


def test_ablations_are_invariant_to_the_scale_of_the_term_weights(tiny_retrieval):
    torch.manual_seed(0)
    retriever, spans = Retriever(tiny_retrieval), [create_span(normalize(torch.randn(4, 32), dim=1)) for _ in range(3)]
    config, scores = retriever.head.config, []
    for scale in (1, 3):
        weights = {name: scale * getattr(config, name) for name in ("frame_weight", "latent_weight", "concept_weight")}
        retriever.head.config = config.model_copy(update=weights | {"hubness_weight": 0.7})
        scores.append(
            _compute_ablation_scores(retriever, retriever.encode_texts(["red"]), retriever.encode_spans(spans))
        )
    torch.testing.assert_close(*scores)
