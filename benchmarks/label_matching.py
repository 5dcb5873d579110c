"""How often a paraphrased step is matched to its label, and how often an unrelated step is matched to one.

python -m benchmarks.label_matching

The steps in wordings.csv are model-written. Each is matched alone against all the labels of its job. The rules were
chosen on the part named "tuning", before the part named "test" was written. The rule on reversals came after it.
"""

import csv
from collections import Counter
from pathlib import Path

from brdemo.actions.procedures.label_matching import match_steps_to_labels
from brdemo.actions.procedures.parser import ParsedProcedure, ParsedStep


def classify_match(step: str, target_label: str, labels: list[str]) -> str:
    (matched,) = match_steps_to_labels(ParsedProcedure([ParsedStep(step)]), labels).labels
    if matched == step:
        return "paraphrase, not matched" if target_label else "other step, not matched"
    if not target_label:
        return "other step, wrongly matched"
    return "paraphrase, correctly matched" if matched == target_label else "paraphrase, wrongly matched"


def main() -> None:
    rows = list(csv.DictReader(Path(__file__).with_name("wordings.csv").read_text(encoding="utf-8").splitlines()))
    counts: Counter[tuple[str, str]] = Counter()
    for row in rows:
        labels = sorted({other["label"] for other in rows if other["job"] == row["job"] and other["label"]})
        counts[row["part"], classify_match(row["step"], row["label"], labels)] += 1
    for (part, name), count in sorted(counts.items()):
        print(f"{part:8}{name:30}{count}")


if __name__ == "__main__":
    main()
