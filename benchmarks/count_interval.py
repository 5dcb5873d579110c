"""Measures how often the count's interval holds the labelled count, beside a fixed margin around the count.

python -m benchmarks.count_interval MODEL DATASET...
"""

import sys
from pathlib import Path
from statistics import mean

import brdemo
from brdemo.cli.output import print_table
from brdemo.datasets.action_dataset import load_action_dataset


def measure_coverage(recognizer: brdemo.Recognizer, directory: Path) -> dict[str, float]:
    """Return the percentage of videos that each interval covers, and the mean number of counts in the posterior's."""
    dataset, rows = load_action_dataset(directory, "test"), []
    for path, targets in dataset.videos.items():
        result = recognizer.recognize(path, dataset.labels, explain=True)
        assert result.explanation
        distribution, error = result.explanation.count_distribution, abs(result.count - len(targets))
        rows.append(
            {
                "count exact": 100 * (error == 0),
                "count +-1 covers": 100 * (error <= 1),
                "interval covers": 100 * (distribution.low <= len(targets) <= distribution.high),
                "counts in interval": distribution.high - distribution.low + 1,
            }
        )
    return {"videos": len(rows), **{column: mean(row[column] for row in rows) for column in rows[0]}}


def main(model: str, *directories: str) -> None:
    recognizer = brdemo.Recognizer(model)
    print_table({directory.name: measure_coverage(recognizer, directory) for directory in map(Path, directories)})


if __name__ == "__main__":
    main(*sys.argv[1:])
