"""Training, cross-validation and inference of supervised heads."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import brdemo
from brdemo.actions.decoding import sections
from brdemo.backbones.motion_encoder import DINOV2_SMALL
from brdemo.checkpoints.registry import get_model_entry
from brdemo.errors import InputError
from brdemo.segments import LabelledVideos, Segment
from brdemo.utils import viterbi
from tests import demo_videos
from tests.helpers import (
    COLOURS,
    RATE,
    parse_json_lines,
    run_cli,
    write_colour_video,
    write_csv,
    write_images,
    write_labelled_dataset,
)


@pytest.fixture(scope="module")
def trained_model(tmp_path_factory, colour_actions, tiny_actions):
    return brdemo.train_actions(colour_actions, tmp_path_factory.mktemp("supervised"), tiny_actions, steps=40)


def recognize_segments(model, path, labels=None):
    return [
        (action.label, action.start, action.end) for action in brdemo.Recognizer(model).recognize(path, labels).actions
    ]


def test_cross_validation_covers_every_video_and_label(trained_model):
    cross_validation = trained_model.cross_validation
    assert (cross_validation.video_count, cross_validation.segment_count, cross_validation.scores["f1@50"]) == (
        3,
        10,
        100,
    )
    counts = [(score.label, score.segment_count, score.detected_count) for score in cross_validation.labels]
    assert counts == [("red", 4, 4), ("green", 3, 3), ("blue", 3, 3)]
    assert "only 3 videos" in cross_validation.describe_sample_size()
    assert "only 3 videos" in (trained_model.folder / "README.md").read_text()


def test_progress_callback_cancels_decoding(trained_model, colour_actions, monkeypatch):
    def cancel_decoding(stage, done, total):
        if stage == "Finding the actions":
            raise KeyboardInterrupt

    monkeypatch.setattr(viterbi, "HEARTBEAT_FRAMES", 4)
    with pytest.raises(KeyboardInterrupt) as raised:
        brdemo.Recognizer(str(trained_model.folder)).recognize(
            min(colour_actions.glob("*.mp4")), progress=cancel_decoding
        )
    assert viterbi.viterbi_decode_with_transitions.__name__ in [entry.name for entry in raised.traceback]


def test_random_labels_give_low_scores_and_low_confidence(tmp_path, tiny_actions, capsys):
    """A model evaluated on its own training videos would score high here."""
    rng, rows = np.random.default_rng(0), []
    for index in range(3):
        write_colour_video(tmp_path / f"v{index}.mp4", [("red", 18)], seed=index)
        rows += [(f"v{index}.mp4", 3 * n, 3 * n + 3, "abc"[label]) for n, label in enumerate(rng.permutation(6) % 3)]
    write_csv(tmp_path / "segments.csv", ["video", "start", "end", "label"], rows)
    options = ["--out", tmp_path / "model", "--model", tiny_actions, "--steps", 40]
    status, stdout, _ = run_cli(capsys, "train", "actions", tmp_path, *options)
    assert status == 0 and "Mistaken for" in stdout and "only 3 videos" in stdout
    assert get_model_entry(str(tmp_path / "model")).to_dict()["scores"]["cross-validation f1@50"] < 50
    result = brdemo.Recognizer(tmp_path / "model").recognize(
        write_colour_video(tmp_path / "new.mp4", [("red", 18)], seed=9)
    )
    assert max(action.confidence for action in result.actions) < 0.8


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([("blue", 3), ("red", 2), ("blue", 4)], [("blue", 0, 3), ("red", 3, 5), ("blue", 5, 9)]),
        ([("green", 5)], [("green", 0, 5)]),
        ([("green", 1 / RATE)], [("green", 0, 0.17)]),
        ([("red", 3), (None, 5), ("red", 3)], [("red", 0, 3), ("red", 8, 11)]),
        ([("red", 3), (None, 0.5), ("red", 3)], [("red", 0, 6.5)]),
        ([(None, 4)], []),
    ],
)
def test_supervised_model_segments_unseen_videos(trained_model, tmp_path, script, expected):
    assert (
        recognize_segments(trained_model.folder, write_colour_video(tmp_path / "new.mp4", script, seed=50)) == expected
    )


def test_long_video_is_segmented_exactly(trained_model, tmp_path):
    script = [("red", 3), ("green", 11), ("blue", 2)] * 20
    result = recognize_segments(trained_model.folder, write_colour_video(tmp_path / "long.mp4", script))
    assert [(label, end - start) for label, start, end in result] == script


def test_supervised_model_rejects_unknown_labels(trained_model, colour_actions):
    assert recognize_segments(trained_model.folder, colour_actions / "v0.mp4", ["Green"]) == [("Green", 3, 7)]
    with pytest.raises(InputError, match="not trained on 'purple'"):
        recognize_segments(trained_model.folder, colour_actions / "v0.mp4", ["purple"])


def test_sectioned_inference_matches_single_pass(trained_model, tmp_path, monkeypatch):
    path = write_colour_video(tmp_path / "long.mp4", [("red", 3), ("green", 41), ("blue", 2)] * 3)
    expected = recognize_segments(trained_model.folder, path)
    monkeypatch.setattr(sections, "SECTION_FRAMES", 25)
    monkeypatch.setattr(sections, "CONTEXT_FRAMES", 32)
    recognizer, input_lengths = brdemo.Recognizer(trained_model.folder), []
    recognizer.head.probe.register_forward_pre_hook(lambda _, inputs: input_lengths.append(len(inputs[0])))
    assert [(action.label, action.start, action.end) for action in recognizer.recognize(path).actions] == expected
    assert (len(expected), max(input_lengths)) == (9, 25 + 2 * 32)


@pytest.mark.model
def test_default_encoder_fits_real_video_and_flags_out_of_distribution_frames(tmp_path):
    (test_path, _), (train_path, _) = demo_videos.get_action_examples()
    dataset = LabelledVideos(
        ["riding", "talking"], {Path(train_path): [Segment("riding", 0, 3), Segment("talking", 3, 7)]}
    )
    recognizer = brdemo.Recognizer(brdemo.train_actions(dataset, tmp_path / "model", steps=40).folder)
    assert recognizer.head.config.backbone == DINOV2_SMALL
    result = recognizer.recognize(test_path)
    assert [action.label for action in result.actions] == ["talking", "riding", "talking"]
    assert [action.end for action in result.actions] == pytest.approx([4, 7, 14.7], abs=0.51)
    assert ["unlike anything" in warning for warning in result.warnings] == [True]


@pytest.mark.parametrize(
    "scripts", [[[("red", 4)], [("green", 4)], [("blue", 4)]], [[("red", 3), ("green", 3), ("blue", 3)]]]
)
def test_one_example_of_each_label_is_enough(tmp_path, tiny_actions, colour_actions, scripts):
    trained = brdemo.train_actions(
        write_labelled_dataset(tmp_path, scripts), tmp_path / "model", tiny_actions, steps=40
    )
    assert trained.cross_validation is None
    assert [label for label, _, _ in recognize_segments(trained.folder, colour_actions / "v2.mp4")] == [
        "green",
        "blue",
        "red",
    ]


def test_single_video_is_cross_validated_on_sections(tmp_path, tiny_actions):
    directory = write_labelled_dataset(tmp_path, [[("red", 4), ("green", 4)] * 3])
    cross_validation = brdemo.train_actions(directory, tmp_path / "model", tiny_actions, steps=20).cross_validation
    assert cross_validation.scores["edit"] == 100 and "one video" in cross_validation.describe_sample_size()


def test_cancellation_saves_nothing_and_restores_thread_count(tmp_path, colour_actions, tiny_actions):
    def cancel_training(stage, done, total):
        if stage == "Training" and done:
            raise KeyboardInterrupt

    thread_count = torch.get_num_threads()
    with pytest.raises(KeyboardInterrupt):
        brdemo.train_actions(colour_actions, tmp_path / "model", tiny_actions, steps=100_000, progress=cancel_training)
    assert not (tmp_path / "model").exists()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == thread_count


def write_fade_dataset(directory, seeds):
    """Write videos whose two actions consist of the same frames in opposite orders."""
    rows = []
    for seed in seeds:
        rng, red_fractions, start = np.random.default_rng(seed), [], 0
        for label in ["warming", "cooling"] * 3:
            seconds = int(rng.integers(4, 8))
            red_fractions += np.linspace(0, 1, seconds * RATE)[:: 1 if label == "warming" else -1].tolist()
            rows.append((f"v{seed}.mp4", start, start := start + seconds, label))
        colours = np.outer(red_fractions, COLOURS["red"]) + np.outer(1 - np.array(red_fractions), COLOURS["blue"])
        noise = rng.integers(-8, 8, (len(red_fractions), 6, 8, 3)).repeat(8, 1).repeat(8, 2)
        write_images(directory / f"v{seed}.mp4", (colours[:, None, None] + noise).astype(np.uint8))
    write_csv(directory / "segments.csv", ["video", "start", "end", "label"], rows)
    return directory


def test_fusion_distinguishes_actions_by_temporal_order(tmp_path, tiny_actions, capsys):
    model = brdemo.train_actions(
        write_fade_dataset(tmp_path / "a", [0, 1]), tmp_path / "model", tiny_actions, steps=100
    )
    test_directory = write_fade_dataset(tmp_path / "b", [2, 3])
    (scores,) = parse_json_lines(
        run_cli(capsys, "eval", "actions", test_directory, "--model", model.folder, "--json")[1]
    )
    assert scores["f1@50"] >= 90
    assert set(scores["baselines"]) == {"Viterbi without the fusion", "best label per frame"}

    shuffled_directory, generator = (
        shutil.copytree(model.folder, tmp_path / "shuffled"),
        torch.Generator().manual_seed(0),
    )
    tensors = {key: tensor.clone() for key, tensor in load_file(shuffled_directory / "model.safetensors").items()}
    for key in [key for key in tensors if "fusion" in key]:
        tensors[key] = (
            tensors[key].take(torch.randperm(tensors[key].numel(), generator=generator)).view_as(tensors[key])
        )
    save_file(tensors, shuffled_directory / "model.safetensors")
    shuffled_scores = brdemo.evaluate_actions(test_directory, str(shuffled_directory))
    assert shuffled_scores["full model"]["f1@50"] <= scores["f1@50"] - 20
    assert shuffled_scores["Viterbi without the fusion"] == scores["baselines"]["Viterbi without the fusion"]


def test_appearance_rate_is_lowered_only_without_validation_loss(trained_model, tmp_path, tiny_actions):
    config = brdemo.Recognizer(trained_model.folder).head.config
    assert config.appearance_interval > 1 or not config.uses_appearance
    # A small lamp changes its colour every second, which changes about 1% of the pixels.
    background = np.random.default_rng(1).integers(60, 120, (6, 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    rows = []
    for video in range(3):
        images = np.stack([background] * 18 * RATE)
        for second in range(18):
            colour = ("red", "green", "blue")[(second + video) % 3]
            images[second * RATE : (second + 1) * RATE, 20:24, 28:36] = COLOURS[colour]
            rows.append((f"v{video}.mp4", second, second + 1, colour))
        write_images(tmp_path / f"v{video}.mp4", images, RATE)
    write_csv(tmp_path / "segments.csv", ["video", "start", "end", "label"], rows)
    lamp_model = brdemo.train_actions(tmp_path, tmp_path / "model", tiny_actions, steps=40)
    assert [label for label, _, _ in recognize_segments(lamp_model.folder, tmp_path / "v0.mp4")] == [
        "red",
        "green",
        "blue",
    ] * 6
    assert brdemo.Recognizer(lamp_model.folder).head.config.appearance_interval <= 2
