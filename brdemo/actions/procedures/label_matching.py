"""Match each step's text to a label: by lemmas, then by keywords, then by entailment."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from rapidfuzz import fuzz, process

from brdemo.actions.procedures.entailment import is_opposite, score_entailment
from brdemo.actions.procedures.parser import ParsedProcedure
from brdemo.errors import ModelError
from brdemo.utils.lemmas import Lemmas, get_lemmas

ARTICLES = frozenset("a an the your his her their both each".split())
LINKING_WORDS = frozenset("of with and".split())
# A step that negates or undoes something shares its keywords with its opposite, so only entailment can match it.
NEGATION_PATTERN = re.compile(
    r"\b(?:no|not|never|without|don't|avoid|stop|off|out|remov\w+|doff\w*|un(?!der|til)\w+)\b", re.I
)
# A word is not a keyword if it occurs in more than half of the labels, and in at least this many.
MIN_COMMON_COUNT = 3
DOUBLED_CONSONANT_PATTERN = re.compile(r"([b-df-hj-np-tv-z])\1")
# Shorter spellings would pair function words with unrelated ones: "on" with "one", "to" with "toe".
MIN_CONFUSABLE_LENGTH = 3
# The NLI model takes about 30 ms per pair, so the number of steps and of candidate labels per step is limited.
MAX_STEPS, MAX_CANDIDATES = 50, 20
NO_LANGUAGE_MODEL_WARNING = (
    "Steps were matched to labels by their words alone, because the language model did not load: {}"
)


def match_steps_to_labels(procedure: ParsedProcedure, labels: Sequence[str]) -> ParsedProcedure:
    """Replace each step's text with the label that it matches, if any. A paraphrase matches only an unused label."""
    known_labels = {label.casefold() for label in labels}
    unmatched_texts = [text for text in dict.fromkeys(procedure.labels) if text.casefold() not in known_labels]
    inflections = {text: label for text in unmatched_texts if (label := _match_lemmas(text, labels))}
    used_labels = {text.casefold() for text in (*procedure.labels, *inflections.values())}
    paraphrases: dict[str, str] = {}

    def get_unused_labels() -> list[str]:
        return [label for label in labels if label.casefold() not in used_labels and label not in paraphrases.values()]

    for text in unmatched_texts:
        if text not in inflections and (label := _match_keywords(text, labels)) in get_unused_labels():
            paraphrases[text] = str(label)
    try:
        paraphrases = {text: label for text, label in paraphrases.items() if not _replaces_with_opposite(text, label)}
        paraphrases |= _match_by_entailment(
            [text for text in unmatched_texts if text not in inflections | paraphrases], get_unused_labels()
        )
    except ModelError as error:
        procedure = replace(procedure, warnings=[NO_LANGUAGE_MODEL_WARNING.format(error)])

    steps = []
    for step in procedure.steps:
        if step.label in paraphrases:
            steps.append(replace(step, label=paraphrases[step.label], original_text=step.label))
        else:
            steps.append(replace(step, label=inflections.get(step.label, step.label)))
    return replace(procedure, steps=steps)


def _match_lemmas(text: str, labels: Sequence[str]) -> str | None:
    """Return the only label with the same words in any inflection: "Rub your thumbs." is "rubbing a thumb"."""
    step_words = _lemmatize_words(text)

    def is_match(label_words: Sequence[Lemmas]) -> bool:
        return len(label_words) == len(step_words) and all(a & b for a, b in zip(label_words, step_words, strict=True))

    return _get_unique_label([label for label in labels if is_match(_lemmatize_words(label))])


def _match_keywords(text: str, labels: Sequence[str]) -> str | None:
    """Return the only label with matching keywords, which are the words that most labels lack.

    If all labels start with "rubbing", "Wash both wrists" matches "rubbing a wrist".
    """
    words = {label: _get_content_words(label) for label in labels}
    counts = Counter(lemma for label_words in words.values() for lemma in frozenset().union(*label_words))
    common_lemmas = {lemma for lemma, count in counts.items() if count >= MIN_COMMON_COUNT and count > len(labels) / 2}
    step_words = _get_content_words(text)
    if not common_lemmas or NEGATION_PATTERN.search(text):
        return None
    keywords = {label: {word for word in words[label] if not word & common_lemmas} for label in labels}
    contained_labels = [label for label, keys in keywords.items() if keys and _contains_words(step_words, keys)]
    max_keyword_count = max((len(keywords[label]) for label in contained_labels), default=0)
    most_specific_labels = [label for label in contained_labels if len(keywords[label]) == max_keyword_count]
    has_keyword = any(not word & common_lemmas for word in step_words)
    containing_labels = [label for label in labels if has_keyword and _contains_words(words[label], step_words)]
    match = _get_unique_label(most_specific_labels) or _get_unique_label(containing_labels)
    return None if match is None or _has_confusable_words(text, match) else match


def _replaces_with_opposite(text: str, label: str) -> bool:
    """Return whether a keyword match has the opposite meaning.

    Keywords omit a verb that most labels share, so they match "Tighten the nut" to "loosening the nut".
    """
    return all(_get_unshared_lemmas(text, label)) and is_opposite(text, label)


def _has_confusable_words(text: str, label: str) -> bool:
    """Return whether `text` and `label` have words that differ only by a doubled consonant or a final "e".

    The NLI model confuses such words: it gives "Fill the edge" and "filing the edge" an entailment of 0.93.
    """
    step_spellings, label_spellings = (
        {DOUBLED_CONSONANT_PATTERN.sub(r"\1", lemma.removesuffix("e")) for lemma in lemmas}
        for lemmas in _get_unshared_lemmas(text, label)
    )
    return any(len(spelling) >= MIN_CONFUSABLE_LENGTH for spelling in step_spellings & label_spellings)


def _get_unshared_lemmas(text: str, label: str) -> list[set[str]]:
    """Return the lemmas of the words that only `text` has, and of those that only `label` has."""
    step_words, label_words = _get_content_words(text), _get_content_words(label)
    return [
        {lemma for word in words if not _contains_words(other_words, {word}) for lemma in word}
        for words, other_words in ((step_words, label_words), (label_words, step_words))
    ]


def _match_by_entailment(texts: Sequence[str], labels: Sequence[str]) -> dict[str, str]:
    """Return a one-to-one mapping from `texts` to `labels`, chosen greedily by entailment score."""
    if not labels:
        return {}
    pairs = []
    for text in texts[:MAX_STEPS]:
        nearest_labels = process.extract(text, labels, scorer=fuzz.WRatio, processor=str.casefold, limit=MAX_CANDIDATES)
        candidates = tuple(sorted(label for label, _, _ in nearest_labels if not _has_confusable_words(text, label)))
        pairs += [(score, text, label) for label, score in score_entailment(text, candidates).items()]
    paraphrases: dict[str, str] = {}
    for _, text, label in sorted(pairs, reverse=True):
        if text not in paraphrases and label not in paraphrases.values():
            paraphrases[text] = label
    return paraphrases


def _get_unique_label(labels: Sequence[str]) -> str | None:
    return labels[0] if len(set(labels)) == 1 else None


def _lemmatize_words(text: str) -> list[Lemmas]:
    return [get_lemmas(word) for word in re.findall(r"\w+", text.casefold()) if word not in ARTICLES]


def _get_content_words(text: str) -> set[Lemmas]:
    return {word for word in _lemmatize_words(text) if not word & LINKING_WORDS}


def _contains_words(words: set[Lemmas], required_words: set[Lemmas]) -> bool:
    return all(any(word & required for word in words) for required in required_words)
