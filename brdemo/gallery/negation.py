"""Rules that tell an exclusion ("a cat without a baby") from a description that holds a negation ("a no-entry sign").

A CLIP text tower all but ignores negation, so an excluded thing that stays in the text is searched for.
"""

import re

FLAGS = re.IGNORECASE | re.VERBOSE
MARKER = re.compile(
    r"""
    (?P<conjunction> [,;]?\s+(?:but|and)\s+ | [,;]\s* | \s+\(? )
    (?: (?:(?:who|that|which)\s+)? (?:(?:with|has|have|having|wearing|wears|there\s(?:is|are))\s+)?
        (?: (?P<no>no)\s+(?!one\b) | (?=nobody\b|no[\s-]one\b) )
      | (?: without | except(?:\s+for)? | excluding | ohne | sans(?!\s+serif) | senza | sin | sem | zonder | без )\s+
      | (?:(?:who|that|which)\s+)? (?:(?:is|are)\s+)? (?P<not>not)\s+ )
    (?=\S)
    """,
    FLAGS,
)
# After these words, "no" or "sin" is part of a noun phrase or is reported speech.
LITERAL_CONTEXT = re.compile(r"\b(?:an?|the|this|of|or|says?|saying|said|reads?|reading|signs?|vot\w+|dr\.?)$", FLAGS)
IDIOM_AFTER_NO = re.compile(
    r"\d | (?:longer|matter|more|doubt|way|idea|thanks|man'?s\sland)\b"
    r"| (?:\w+ing|entry|exit|access|vacancy|fly|u.turn|(?:left|right)\sturn)\s(?:sign|symbol|notice|zone|area)",
    FLAGS,
)
# An absence that is a visible property of the subject is a description. The tower knows it best as an adjective.
ABSENT_ATTRIBUTES = {
    "shirt": "shirtless",
    "t-shirt": "shirtless",
    "top": "topless",
    "clothe": "naked",
    "clothing": "naked",
    "shoe": "barefoot",
    "sleeve": "sleeveless",
    "hair": "bald",
    "beard": "clean-shaven",
    "teeth": "toothless",
    "head": "headless",
    "leave": "leafless",
    "cloud": "cloudless",
}
PREPOSITION = r"(?:in|on|at|near|by|under|inside|outside|during|beside|behind)"
ABSENT_ATTRIBUTE = re.compile(
    rf"""
    \s+ (?:(?:who|that)\s+)? (?:is\s+)? (?:(?:with|has|having|wearing|wears)\s+no|without|not\s+wearing)
    \s+ (?:(?:an?|any|his|her|their|its)\s+)? (?P<noun>{"|".join(ABSENT_ATTRIBUTES)})s? (?:\s+on(?=$|[,;.]|\s+\w+ing))?
    (?= $ | [,;.] | \s+(?:{PREPOSITION}|\w+ing|\w+s|is|and|but|with|without|who)\b )
    """,
    FLAGS,
)
# The description resumes after a comma, or after something worn: "a man without a hat riding a horse".
RESUMPTION = re.compile(
    rf"""
      (?: [,;]\s* | \)\s* ) (?={PREPOSITION}\s | \w+ing\s)
    | (?: (?<=\bhat) | (?<=\bcap) | (?<=\btie) | (?<=\bhelmet) | (?<=glasses) | (?<=\bmask) | (?<=\bgloves)
        | (?<=\bjacket) | (?<=\bmakeup) ) \s+ (?={PREPOSITION}\s | \w+ing\b)
    """,
    FLAGS,
)
LIST_SEPARATOR = re.compile(r"[,;]\s*(?:(?:n?or|and)\s+)? | \s+n?or\s+ | (?<!black)(?<!white)\s+and\s+", FLAGS)
LEADING_FILLER = re.compile(r"^(?:with|any|showing)\s+", FLAGS)
TRAILING_FILLER = re.compile(r"\s+(?:(?:in|on)\s(?:it|them|sight|view|the\s(?:frame|shot))|around|visible|on)$", FLAGS)
INDEFINITE_PERSON = re.compile(r"^(?:nobody|no[\s-]one|anyone|anybody)\b", FLAGS)
UNPARSED_NEGATION = re.compile(r"^(?:no|without|except)(?=\s) | \b(?:not|never|\w+n['\u2019]t)\b", FLAGS)


def split_exclusions(text: str) -> tuple[str, list[str]]:
    """Return the description in `text`, and the things that it excludes. A description always remains."""
    text = ABSENT_ATTRIBUTE.sub(lambda match: f" {ABSENT_ATTRIBUTES[match['noun'].lower()]}", text)
    markers = [marker for marker in MARKER.finditer(text) if _starts_exclusion(marker)]
    if not markers:
        return text, []
    descriptions, exclusions = [text[: markers[0].start()]], list[str]()
    for marker, end in zip(markers, [*(marker.start() for marker in markers[1:]), len(text)], strict=True):
        excluded_list, *resumed = RESUMPTION.split(text[marker.end() : end], maxsplit=1)
        exclusions += filter(None, map(_clean_exclusion, LIST_SEPARATOR.split(excluded_list)))
        descriptions += resumed
    return " ".join(descriptions), exclusions


def find_unparsed_negation(description: str) -> str | None:
    """Return a negating word that `split_exclusions` left in `description` and that is in no idiom, or None."""
    match = UNPARSED_NEGATION.search(description)
    return match[0] if match and not IDIOM_AFTER_NO.match(description, match.end() + 1) else None


def _starts_exclusion(marker: re.Match[str]) -> bool:
    text, preceding = marker.string, marker.string[: marker.start()]
    has_conjunction = bool(marker["conjunction"].strip())
    if not preceding.strip(" ,;.(") or (LITERAL_CONTEXT.search(preceding) and not has_conjunction and _is_bare(marker)):
        return False
    if marker["no"]:
        return not IDIOM_AFTER_NO.match(text, marker.end())
    # "Tries not to cry" excludes nothing, whereas "not wearing a hat" does.
    return not marker["not"] or has_conjunction or bool(re.match(r"\w+ing\b", text[marker.end() :]))


def _is_bare(marker: re.Match[str]) -> bool:
    """Return whether the marker is a single word that can also be a noun or a name."""
    return marker[0].strip().lower() in ("no", "sin", "sem", "sans")


def _clean_exclusion(text: str) -> str:
    text = LEADING_FILLER.sub("", TRAILING_FILLER.sub("", text.strip(" ,;.()")))
    return INDEFINITE_PERSON.sub("people", text)
