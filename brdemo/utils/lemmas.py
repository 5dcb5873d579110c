"""English lemmas and inflections, from LemmInflect's lexicon.

A stemmer is not enough: Snowball gives "singing" and "singeing" one stem, and cannot inflect a verb.
"""

import functools

import lemminflect

INFLECTION_SUFFIXES = ("ing", "ed", "s")

Lemmas = frozenset[str]


@functools.lru_cache(maxsize=1 << 16)
def get_lemmas(word: str) -> Lemmas:
    """Return the possible base forms of a casefolded word. Two words are forms of one word if their sets intersect.

    "putting" matches both "put" and "putt", which do not match each other.
    """
    if not (word.isascii() and word.isalpha()):
        return frozenset([word])
    lemmas_by_tag = lemminflect.getAllLemmas(word)
    verbs, nouns = lemmas_by_tag.get("VERB", ()), lemmas_by_tag.get("NOUN", ())
    has_suffix = word.endswith(INFLECTION_SUFFIXES)
    # A base form is not also read as an irregular past tense: "saw" is not "see", and "left" is not "leave".
    if word in verbs or (not has_suffix and any(word in lemmas for lemmas in lemmas_by_tag.values())):
        return frozenset([word])
    if has_suffix and not verbs and not (nouns and word.endswith("s")):
        verbs = lemminflect.getAllLemmasOOV(word, "VERB").get("VERB", ())
    if not has_suffix and not lemmas_by_tag:
        # The lemma of an unknown word is a guess ("deburring" gives "debur"), so its participle is a second key.
        verbs = lemminflect.getInflection(word, "VBG")
    return frozenset([word, *verbs, *nouns])


def get_present_participle(word: str, *tags: str) -> str | None:
    """Return the -ing form of a casefolded verb, or None unless it is the form for one of the Penn Treebank `tags`."""
    lemmas_by_tag = lemminflect.getAllLemmas(word)
    verbs = lemmas_by_tag.get("VERB", ())
    if not lemmas_by_tag and word.isascii() and word.isalpha() and word.endswith(INFLECTION_SUFFIXES):
        verbs = lemminflect.getAllLemmasOOV(word, "VERB").get("VERB", ())
    for verb in verbs:
        if any(word in lemminflect.getInflection(verb, tag) for tag in tags):
            return next(iter(lemminflect.getInflection(verb, "VBG")), None)
    return None
