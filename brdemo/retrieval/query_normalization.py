"""Normalisation of action phrases, so that the query "a person stands up" matches the label "standing up"."""

import re

from brdemo.utils.lemmas import get_present_participle

SUBJECT = re.compile(
    r"(?:(?:an?|the|one)\s+)?(?:(?:old|young|elderly)\s+)?"
    r"(?:person|man|woman|boy|girl|child|guy|lady|worker|patient|someone|somebody|he|she)\s+"
    r"(?:who\s+|that\s+)?(?=\w)"
)
FORM_OF_BE = re.compile(r"(?:is|was|(?:has|had)\s+been|will\s+be)\s+(?=\w)")
# A past participle that describes the subject, as in "a man dressed in red".
REDUCED_RELATIVE = re.compile(r"\w+ed\s+(?:in|by|as|with)\b")


def normalize_action_phrase(text: str) -> str:
    """Return `text` without its subject, and with its verb as a present participle. Only English is rewritten."""
    phrase = text.casefold().strip(" .!")
    if not (subject := SUBJECT.match(phrase)):
        return phrase
    predicate = phrase[subject.end() :]
    if auxiliary := FORM_OF_BE.match(predicate):
        return " ".join(predicate[auxiliary.end() :].split())
    verb, *rest = predicate.split()
    if verb in ("has", "had") and rest and (participle := get_present_participle(rest[0], "VBN")):
        return " ".join([participle, *rest[1:]])
    tags = ["VBZ"] if REDUCED_RELATIVE.match(predicate) else ["VBZ", "VBD"]
    return " ".join([get_present_participle(verb, *tags) or verb, *rest])
