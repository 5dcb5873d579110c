"""Zero-shot procedure verdicts on `chains`, with the true steps and with one step replaced by a similar action.

python -m benchmarks.lookalikes MODEL DATA
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import brdemo
from benchmarks.zero_shot import Case, load_cases

PAIRS = (
    ("applying eye makeup", "applying lipstick"),
    ("blow-drying hair", "brushing teeth"),
    ("bench pressing", "doing squats"),
    ("bowling", "playing billiards"),
    ("punching a heavy bag", "punching a speed bag"),
    ("shooting a basketball", "dunking a basketball"),
)
HARD_NEGATIVES = dict(PAIRS) | {second: first for first, second in PAIRS}
# Model-written similar actions that `chains` does not contain, by the label that each replaces.
ABSENT_HARD_NEGATIVES = {
    "swimming breaststroke": "swimming backstroke",
    "pitching a baseball": "catching a baseball",
    "shooting a bow and arrow": "shooting a crossbow",
    "riding a bike": "riding a unicycle",
    "brushing teeth": "flossing teeth",
    "blowing out candles": "lighting candles",
    "doing squats": "doing deadlifts",
    "blow-drying hair": "dyeing hair",
    "applying lipstick": "applying blusher",
    "marching in a band": "marching in a protest",
}


def count_verdicts(recognizer: brdemo.Recognizer, cases: Sequence[Case]) -> dict[str, Counter[str]]:
    """Return verdict counts, keyed by the substituted step. The steps are the only labels."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for case in cases:
        true_steps = [segment.label for segment in case.targets]
        procedures = {"(the true steps)": true_steps}
        for label, absent in (*HARD_NEGATIVES.items(), *ABSENT_HARD_NEGATIVES.items()):
            if label in true_steps and absent not in true_steps:
                procedures[absent] = [absent if step == label else step for step in true_steps]
        for name, steps in procedures.items():
            labels = recognizer.resolve_labels(None, steps)
            report = recognizer.predict("", case.video, labels, procedure=recognizer.resolve_procedure(steps)).procedure
            assert report
            counts[name][report.verdict] += 1
    return counts


def main(model: str, data: str) -> None:
    recognizer = brdemo.Recognizer(model)
    for name, count in sorted(count_verdicts(recognizer, load_cases(recognizer, Path(data, "chains"))).items()):
        print(f"{name:24}", dict(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
