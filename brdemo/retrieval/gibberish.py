"""Detection of queries that are meaningless to the text tower, such as "asdfgh".

Their embeddings form one cluster, which scores above the match threshold against many unrelated images.
"""

import random
import string

from torch.nn.functional import normalize

from brdemo.backbones.language import get_language_warnings, is_english
from brdemo.models.rivrl.vocabulary import STOP_WORDS, split_words
from brdemo.retrieval.retriever import Retriever

REFERENCE_COUNT = 16
# Words of other languages overlap with the least typical random strings, so multilingual towers need a higher
# threshold.
MULTILINGUAL_QUANTILE = 0.25


def is_gibberish(retriever: Retriever, text: str) -> bool:
    """Return whether `text` has no known word and embeds as close to random strings as they do to each other.

    The dictionary alone would reject other languages, names and misspellings, many of which the backbone understands.
    """
    # The reference strings are ASCII, and say nothing about other scripts.
    if not text.isascii() or any(_is_known_word(retriever, word) for word in split_words(text)):
        return False
    if retriever.match_trained_captions(text).any():
        return False
    embeddings = retriever.backbone.encode_texts([text, *_generate_random_strings()])
    query, references = embeddings[0], embeddings[1:]
    leave_one_out = (normalize(references.sum(0) - references, dim=1) * references).sum(1)
    is_english_only = bool(get_language_warnings(retriever.head.config.backbone, [text]))
    threshold = leave_one_out.quantile(0.0 if is_english_only else MULTILINGUAL_QUANTILE)
    return bool(query @ normalize(references.sum(0), dim=0) >= threshold)


def _is_known_word(retriever: Retriever, word: str) -> bool:
    """Check the head's concepts first: they include the user's own words, and usually avoid loading the dictionary."""
    if word in STOP_WORDS or retriever.head.vocabulary.get_concept_id(word) is not None:
        return True
    return is_english(word)


def _generate_random_strings() -> list[str]:
    rng = random.Random(0)
    return ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 10))) for _ in range(REFERENCE_COUNT)]
