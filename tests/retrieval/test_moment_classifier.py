"""Supervised search on two actions that have the same frames in opposite order."""

from pathlib import Path

import numpy as np
import pytest

import brdemo
from brdemo.evaluation.moment_metrics import count_matched_moments
from tests.helpers import COLOURS, write_csv, write_images

RATE, SECONDS = 2, 5


RED_FRACTIONS = {"turning red": (0, 1), "turning blue": (1, 0), "red": (1, 1), "blue": (0, 0)}


def write_fade_dataset(directory, seeds, table_name):
    rows = []
    for seed in seeds:
        rng, images = np.random.default_rng(seed), []
        texture = rng.integers(-25, 25, (6, 8, 3)).repeat(8, 0).repeat(8, 1)
        for step in ["blue", "turning red", "red", "turning blue"] * 2 + ["blue"]:
            seconds = SECONDS if "turning" in step else int(rng.integers(3, 7))
            if "turning" in step:
                rows.append((f"{seed}.mp4", len(images) / RATE, len(images) / RATE + seconds, step))
            for red_fraction in np.linspace(*RED_FRACTIONS[step], RATE * seconds):
                colour = red_fraction * np.array(COLOURS["red"]) + (1 - red_fraction) * np.array(COLOURS["blue"])
                images.append((texture + colour).astype(np.uint8))
        write_images(directory / f"{seed}.mp4", images, RATE)
    write_csv(
        directory / table_name, ["video", "start", "end", "label" if table_name == "segments.csv" else "caption"], rows
    )
    return directory, rows


@pytest.fixture(scope="module")
def supervised_model(tmp_path_factory, tiny_retrieval):
    directory, _ = write_fade_dataset(tmp_path_factory.mktemp("training"), range(3), "segments.csv")
    return str(brdemo.train_retrieval(directory, directory / "model", tiny_retrieval, steps=80))


@pytest.fixture(scope="module")
def held_out_dataset(tmp_path_factory):
    return write_fade_dataset(tmp_path_factory.mktemp("unseen"), [7], "captions.csv")


def test_classifier_distinguishes_temporal_order(supervised_model, held_out_dataset):
    scores = brdemo.evaluate_retrieval(held_out_dataset[0], supervised_model, ablation=True)
    assert scores["untaught"]["f1"] < 60
    assert scores["full model"]["f1"] == 100
    assert len(scores) == 4


def test_switch_to_supervised_model_keeps_other_scores(
    supervised_model, held_out_dataset, tiny_retrieval, colour_captions, tmp_path
):
    gallery = brdemo.Gallery(tmp_path, tiny_retrieval)
    gallery.index(held_out_dataset[0], colour_captions)

    def get_scores():
        return {hit.video: hit.score for hit in gallery.search("a green wall", keep_all=True).results}

    expected = get_scores()
    gallery.switch_model(supervised_model)
    assert get_scores() == pytest.approx(expected, abs=0.005)
    (hit,) = gallery.search("A person turns red.", within="7.mp4").results
    targets = [(start, end) for _, start, end, label in held_out_dataset[1] if label == "turning red"]
    assert (
        count_matched_moments([(moment.start, moment.end) for moment in hit.moments], targets) == len(hit.moments) == 2
    )


def test_supervised_model_stores_no_label_text(supervised_model):
    assert not any(b"turning" in path.read_bytes() for path in Path(supervised_model).iterdir())
