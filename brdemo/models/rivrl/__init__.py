"""RIVRL: Reading-strategy Inspired Visual Representation Learning for Text-to-Video Retrieval.

Dong et al., TCSVT 2022, https://arxiv.org/abs/2201.09168. `model.RIVRL` assembles the parts of the paper:

    Previewing branch                         video_branches.PreviewingBranch
    Intensive-reading branch                  video_branches.IntensiveReadingBranch
      Multi-granularity segments              video_branches.MultiGranularitySegments
      Previewing-aware attention              video_branches.PreviewingAwareAttention
    Multi-level text encoding                 text_encoder.MultiLevelTextEncoder
      BERT sentence embedding (optional)      bert.BertSentenceEncoder
    Hybrid space, one per branch              hybrid_space.HybridSpace
      Latent space                            hybrid_space.LatentSpaceProjection
      Concept space                           hybrid_space.ConceptSpaceProjection
      Concept similarity                      hybrid_space.generalized_jaccard
    Triplet and cross-entropy losses          losses.hybrid_space_loss

These parts are ours, not the paper's:

    Frozen CLIP embeddings as inputs, which the latent space corrects by a residual (hybrid_space.HybridProjection)
    Concepts predicted from the latent embedding, not in parallel with it (hybrid_space.ConceptSpaceProjection)
    Query-weighted frame pooling as a further score term (model.query_weighted_similarity)
    Hubness correction against a bank of queries (query_bank.QueryBank)
    A per-frame classifier trained on captioned spans (moment_classifier.MomentClassifier)

Unlike in the authors' code, padding is masked, two captions of one video are not negatives, and scores are not
normalised over a batch of queries: a score depends on one query and one span only.
"""
