"""Queries with an exclusion on `msrvtt-val`, beside the same queries without it.

python -m benchmarks.exclusions DATA [MODEL]

`exclusions.csv` is model-written from the clips' captions. For each query it gives the numbers of the clips that show
the excluded thing, and of clips that should remain. No setting of `accurate` was chosen on it.
"""

import csv
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import brdemo
from brdemo import settings
from brdemo.gallery.query_parser import parse_query

CASES_PATH = Path(__file__).with_suffix(".csv")


def count_outcomes(gallery: brdemo.Gallery) -> dict[str, Counter[str]]:
    """Count the queries whose top ten hold an excluded clip, and those whose top ten hold an expected one."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for case in csv.DictReader(CASES_PATH.read_text(encoding="utf-8").splitlines()):
        description = parse_query(case["query"]).steps[0].text
        for method, query in (("with the exclusion", case["query"]), ("without it", description)):
            for keep_all in (False, True):
                hits = gallery.search(query, keep_all=keep_all, names=False).results
                numbers = {Path(hit.video).stem.removeprefix("video") for hit in hits}
                outcomes = {column: bool(numbers & set(case[column].split())) for column in ("excluded", "expected")}
                counts[f"{method}, --all" if keep_all else method].update(outcomes, queries=1)
    return counts


def main(data: Path, model: str) -> None:
    with tempfile.TemporaryDirectory() as temp_directory:
        gallery = brdemo.Gallery(temp_directory, model)
        gallery.index(data / "msrvtt-val", speech=False)
        for method, counts in count_outcomes(gallery).items():
            print(method, dict(counts))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] if sys.argv[2:] else settings.DEFAULT_MODEL)
