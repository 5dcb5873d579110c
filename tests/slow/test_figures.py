"""The figures of docs/results.md that `brdemo eval` does not print. Run with `-s` to see them."""

import math
from itertools import pairwise
from statistics import fmean

import pytest
from gradio_client import Client, handle_file

import brdemo
from benchmarks.synthetic_videos import load_shots, take_shots, write_benchmark_video
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.datasets.captions import load_caption_dataset
from brdemo.evaluation.segmentation_metrics import compute_action_metrics, compute_segmentation_metrics, is_correct
from brdemo.segments import Segment
from brdemo.video.pyav_reader import open_pyav
from tests.helpers import DATA, needs_data, write_images
from tests.ui.server import run_app

pytestmark = [pytest.mark.slow, needs_data]

RATE = 15
ABSENT = """a dog running in the snow|an aeroplane taking off|a pot of soup boiling|a rocket launch|a cat on a sofa|\
a weather forecast|a train crossing a bridge|a man playing the violin|fireworks at night|a herd of elephants|\
a woman typing on a laptop|skiing down a mountain|a car race|cutting an onion|a horse in a field|a video game|\
a wedding ceremony|a man playing guitar|a couple dancing tango|a football match""".split("|")
CHINESE = """画眼妆 涂口红 射箭 婴儿爬行 在平衡木上表演 乐队行进 投棒球 投篮 扣篮 卧推
骑自行车 打台球 吹头发 吹蜡烛 做深蹲 打保龄球 打沙袋 打速度球 游蛙泳 刷牙""".split()


@pytest.fixture(scope="module")
def chains():
    return load_action_dataset(DATA / "chains", "test")


def decode_segments(path, segments):
    with open_pyav(path) as reader:
        frames = [
            (time, frame.to_image(frame.av_frame.width, frame.av_frame.height)) for time, frame in reader.iter_frames()
        ]
        assert round(1 / reader.frame_seconds) == RATE
    return [image for s in segments for time, image in frames if s.start <= time + 0.01 < s.end]


def test_chains_and_msrvtt_through_the_client(chains, home):
    brdemo.Gallery().index(DATA / "msrvtt-val")
    with run_app(home) as address:
        client, videos = Client(address, verbose=False), []
        for path, targets in chains.videos.items():
            actions = client.predict(handle_file(path), "\n".join(chains.labels), api_name="/recognize")["actions"]
            videos.append(([Segment(a["label"], a["start"], a["end"]) for a in actions], targets))
        recall = 100 * fmean(
            [hit["video"] for hit in client.predict(clip.captions[0], 1, api_name="/search")["results"]]
            == [clip.path.name]
            for clip in load_caption_dataset(DATA / "msrvtt-val", "test")
        )
    print("chains", scores := compute_segmentation_metrics(videos), "R@1 with the no-match cut", recall)
    assert scores["edit"] >= 95
    assert recall >= 50


def test_zero_shot_scores_on_home():
    print(scores := brdemo.evaluate_actions(DATA / "home")["full model"])
    assert min(scores["edit"], scores["f1@50"]) >= 82


@pytest.mark.parametrize(("name", "min_score"), [("room", 72), ("handwash", 82)])
def test_supervised_scores(tmp_path, name, min_score):
    print(brdemo.train_actions(DATA / f"{name}-train", tmp_path).scores)
    print(scores := brdemo.evaluate_actions(DATA / f"{name}-val", str(tmp_path))["full model"])
    assert min(scores["edit"], scores["f1@50"]) >= min_score


def test_supervised_scores_with_moving_camera(tmp_path):
    print(scores := brdemo.train_actions(DATA / "chains", tmp_path).scores)
    assert min(scores["edit"], scores["f1@50"]) >= 90


def test_all_chains_joined(chains):
    shots, targets = take_shots(load_shots(DATA / "chains"), math.inf)
    joined_video = write_benchmark_video("joined-chains", shots, 2, (320, 240))
    print(
        "joined",
        scores := compute_action_metrics(
            [(brdemo.Recognizer().recognize(joined_video, chains.labels).actions, targets)]
        ),
    )
    assert min(scores["edit"], scores["f1@50"]) >= 94


@pytest.mark.parametrize("variant", ["in Chinese", "two thirds unlisted"])
def test_translated_and_partial_label_lists(chains, variant):
    names = (
        dict(zip(chains.labels, CHINESE, strict=True))
        if variant == "in Chinese"
        else {x: x for x in chains.labels[::3]}
    )
    recognizer = brdemo.Recognizer()
    pairs = [
        (
            recognizer.recognize(path, names.values()),
            [Segment(names[s.label], s.start, s.end) for s in targets if s.label in names],
        )
        for path, targets in chains.videos.items()
    ]
    print(variant, scores := compute_action_metrics([(result.actions, targets) for result, targets in pairs]))
    assert scores["edit"] >= 70


@pytest.mark.parametrize("model", ["accurate", "fast"])
def test_moments_absent_subjects_and_order(chains, tmp_path, model):
    gallery = brdemo.Gallery(tmp_path / "gallery", model)
    gallery.index(DATA / "chains")
    top_hits = [(label, hit) for label in chains.labels for hit in gallery.search(label).results[:1]]
    moments = sum(is_correct(Segment(label, hit.start, hit.end), chains.videos[hit.path]) for label, hit in top_hits)
    rejected = sum(not gallery.search(query).results for query in ABSENT)
    for path, targets in chains.videos.items():
        write_images(tmp_path / "reversed" / f"reversed-{path.name}", decode_segments(path, targets[::-1]), RATE)
    gallery.index(tmp_path / "reversed")
    wins = []
    for path, targets in chains.videos.items():
        labels = [segment.label for segment in targets]
        # Where an action recurs, both orders can be true.
        for first, second in [pair for pair in pairwise(labels) if all(labels.count(label) == 1 for label in pair)]:
            ranked = [hit.video for hit in gallery.search(f"{first}, then {second}", 60, keep_all=True).results]
            wins.append(ranked.index(path.name) < ranked.index(f"reversed-{path.name}"))
    print(f"{model}: moments {moments} of 20, no match {rejected} of 20, order {sum(wins)} of {len(wins)}")
    assert moments >= 15
    assert rejected >= 16
    assert fmean(wins) >= 0.85
