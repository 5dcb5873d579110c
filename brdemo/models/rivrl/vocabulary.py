"""The word vocabulary of the text encoder, and the concept vocabulary of the concept space."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

PAD_ID, UNKNOWN_ID, FIRST_WORD_ID = 0, 1, 2
MAX_WORDS, MAX_CONCEPTS = 4000, 512
# Frequent caption words that are not visual concepts.
STOP_WORDS = frozenset(
    """about above across after again against all along also and another any are around away back because been before
    behind being below beside between both but can clip clips describes describing did different does doing down during
    each for from front get gets getting goes going had has have having her hers him his how inside into its just like
    more most near next not off one onto other others out outside over own same seen several she show showing shown
    shows some someone something talks than that the their them then there these they thing things this those through
    together toward towards two under use uses using various very video videos was were what when where which while who
    will with you your""".split()
)


def split_words(text: str) -> list[str]:
    """Return the case-folded words of `text`."""
    return re.findall(r"\w+", text.casefold())


def build_vocabulary(captions: Iterable[str]) -> tuple[list[str], list[str]]:
    """Return the most frequent words of `captions`, and the most frequent of those that qualify as concepts."""
    counts = Counter(word for caption in captions for word in split_words(caption))
    words = [word for word, _ in counts.most_common(MAX_WORDS)]
    return words, [word for word in words if len(word) > 2 and word not in STOP_WORDS][:MAX_CONCEPTS]


def hash_word(word: str) -> str:
    """Return the hash that a head stores in place of a word from private captions."""
    return hashlib.sha256(word.encode(errors="replace")).hexdigest()[:10]


class Vocabulary:
    """Maps words to token ids and concept ids. With `hashed`, `words` and `concepts` are results of `hash_word`."""

    def __init__(self, words: Sequence[str], concepts: Sequence[str], hashed: bool = False) -> None:
        self.ids = {word: index for index, word in enumerate(words, FIRST_WORD_ID)}
        self.concept_ids = {word: index for index, word in enumerate(concepts)}
        self._to_stored_form = hash_word if hashed else str

    def encode(self, texts: Sequence[str]) -> Tensor:
        """Return padded token ids of shape (len(texts), words)."""
        rows = [[self.ids.get(self._to_stored_form(word), UNKNOWN_ID) for word in split_words(text)] for text in texts]
        return pad_sequence([torch.tensor(row or [UNKNOWN_ID]) for row in rows], batch_first=True, padding_value=PAD_ID)

    def get_concept_id(self, word: str) -> int | None:
        """Return the index of `word` in the concept space, or None."""
        return self.concept_ids.get(self._to_stored_form(word))

    def build_concept_targets(self, captions: Sequence[str]) -> Tensor:
        """Return soft labels (num_concepts,): concept counts in one video's `captions`, divided by their maximum."""
        concept_ids = (self.get_concept_id(word) for text in captions for word in split_words(text))
        indices = torch.tensor([index for index in concept_ids if index is not None], dtype=torch.long)
        counts = torch.bincount(indices, minlength=len(self.concept_ids))
        return counts / counts.max().clamp_min(1)
