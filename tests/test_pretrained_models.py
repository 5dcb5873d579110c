"""The pretrained heads on their real backbones, through the Python API and the command line."""

import shutil
import subprocess
import sys

import pytest

import brdemo
from benchmarks.brief_actions import generate_brief_action_videos
from benchmarks.supervised import shuffle_fusion_weights
from benchmarks.zero_shot import Case, predict_cases
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.evaluation.actions import ViterbiBaseline
from brdemo.evaluation.segmentation_metrics import compute_action_metrics
from brdemo.features.local_backend import extract_video_features
from tests import demo_videos
from tests.helpers import DATA, needs_data, parse_json_lines, run_cli, write_colour_video, write_csv

pytestmark = pytest.mark.model

FOUR_ACTIONS = ["talking in a car", "riding a bike", "stretching in a meadow", "talking in a car"]


@pytest.fixture(scope="module", params=["fast", "accurate"])
def model(request):
    return request.param


@pytest.fixture(scope="module")
def gallery(model, tmp_path_factory):
    gallery = brdemo.Gallery(tmp_path_factory.mktemp("gallery"), model)
    gallery.index(demo_videos.get_demo_gallery_directory())
    return gallery


def test_recognize_continues_after_unreadable_video(model, tmp_path, capsys):
    video, labels = demo_videos.get_action_examples()[0]
    (tmp_path / "labels.txt").write_text("\ufeff" + labels.replace("\n", "\r\n\r\n") + "\nSWIMMING", encoding="utf-8")
    blank = write_colour_video(tmp_path / "blank.mp4", [(None, 3)])
    arguments = [tmp_path / "none.mp4", video, blank, "--labels", tmp_path / "labels.txt", "--model", model, "--json"]
    status, out, _ = run_cli(capsys, "recognize", *arguments)
    missing, result, empty = parse_json_lines(out)
    assert (status, set(missing), empty["count"]) == (1, {"video", "error"}, 0)
    assert (result["count"], [action["label"] for action in result["actions"]]) == (4, FOUR_ACTIONS)
    assert [action["start"] for action in result["actions"]] == pytest.approx([0, 4, 7, 10.7], abs=0.51)


def test_built_in_vocabulary_applies_without_labels(model):
    result = brdemo.Recognizer(model).recognize(demo_videos.get_action_examples()[1][0])
    assert (result.count, result.actions[0].label) == (2, "riding a bike")


def test_segments_without_matching_label_are_background(model):
    actions = brdemo.Recognizer(model).recognize(demo_videos.get_action_examples()[0][0], ["riding a bike"]).actions
    assert [(action.start, action.end) for action in actions] == [pytest.approx((4, 7), abs=0.51)]


def test_negative_labels_apply_to_procedures(model):
    video = demo_videos.get_action_examples()[1][0]
    steps = brdemo.Recognizer(model).recognize(video, procedure="riding a bike\nriding a horse").procedure.steps
    assert [bool(step.times) for step in steps] == [True, False]


def test_search_finds_each_example_and_nothing_for_absent_subjects(gallery, capsys):
    queries = [*demo_videos.EXAMPLE_QUERIES, "someone frying an egg", " "]
    status, out, _ = run_cli(capsys, "search", *queries, "--gallery", gallery.folder, "--json")
    *examples, absent, empty = parse_json_lines(out)
    best = [example["results"][0] for example in examples]
    assert [hit["video"] for hit in best] == ["street.mp4", "safari.mp4", "meadow.mp4", "earth.mp4", "safari.mp4"]
    assert (best[1]["start"], best[1]["end"]) == (4, 8)
    assert [(part["start"], part["end"]) for part in best[4]["parts"]] == [(0, 4), (4, 8)]
    assert (status, absent["results"], set(empty)) == (1, [], {"query", "error"})


def test_concepts_are_reported_only_for_videos_that_show_them(gallery):
    concepts = {hit.video: hit.concepts for hit in gallery.search("a man in a car", keep_all=True).results}
    assert {"man", "car"} & set(concepts["passenger.mp4"]) and not concepts["earth.mp4"]


def test_ordered_query_prefers_true_order(gallery):
    in_order, reversed_order = (
        gallery.search(q, keep_all=True).results[0] for q in ("a lion, then a cheetah", "a cheetah, then a lion")
    )
    assert (in_order.in_order, reversed_order.in_order) == (True, False)
    assert in_order.score > reversed_order.score


def test_search_by_image_and_by_hit(gallery):
    hit = gallery.search_picture(demo_videos.GALLERY_VIDEOS["safari.mp4"][1].path).results[0]
    assert (hit.video, hit.start) == ("safari.mp4", 4)
    assert {other.video for other in gallery.more_like(hit).results} == set(demo_videos.GALLERY_VIDEOS)


@pytest.mark.parametrize("model", ["accurate"], indirect=True)
@pytest.mark.parametrize(("query", "video"), [("埃菲尔铁塔", "paris.mp4"), ("ein Löwe", "safari.mp4")])
def test_other_languages(gallery, query, video):
    assert gallery.search(query).results[0].video == video


def test_help_does_not_load_the_models():
    code = "import sys, brdemo.cli.main; sys.exit('torch' in sys.modules or 'gradio' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@needs_data
def test_scores_on_subset_of_chains(tmp_path, capsys, monkeypatch):
    videos = list(load_action_dataset(DATA / "chains", "test").videos.items())[1:5]
    for path in [DATA / "chains" / "labels.txt", *(path for path, _ in videos)]:
        shutil.copy(path, tmp_path)
    rows = [(path.name, s.start, s.end, s.label) for path, segments in videos for s in segments]
    write_csv(tmp_path / "segments.csv", ["video", "start", "end", "label"], rows)
    (scores,) = parse_json_lines(run_cli(capsys, "eval", "actions", tmp_path, "--json")[1])
    assert min(scores["edit"], scores["f1@50"]) >= 90
    assert scores["edit"] >= scores["baselines"]["best label per frame"]["edit"]
    monkeypatch.setenv("BRDEMO_THOROUGH", "1")  # With one sample a shot, per-frame labels cannot flicker.
    (scores,) = parse_json_lines(run_cli(capsys, "eval", "actions", tmp_path, "--json")[1])
    assert scores["edit"] > scores["baselines"]["best label per frame"]["edit"]


@needs_data
def test_fusion_beats_viterbi_baseline_unless_shuffled():
    """Brief actions need a low transition penalty and many labels a high one. The baseline gets its best one."""
    recognizer, chains = brdemo.Recognizer(), load_action_dataset(DATA / "chains", "test")
    videos = [(path, list(recognizer.labels), targets) for path, targets in list(chains.videos.items())[:8]]
    brief, brief_targets = next(generate_brief_action_videos(DATA))
    cases, baseline = [], ViterbiBaseline(recognizer.head, ignore_names=True)
    for path, labels, targets in [*videos, (brief, chains.labels, brief_targets)]:
        video = extract_video_features(recognizer.backbone, path, recognizer.get_sampling_options(chains.labels))
        cases.append(Case(video, labels, targets))
        baseline.add_video(video, labels, targets)
    full, with_shuffled_fusion = (
        compute_action_metrics(predict_cases(head, cases), ignore_names=True)["f1@50"]
        for head in (recognizer.head, shuffle_fusion_weights(recognizer.head, 0))
    )
    threshold = baseline.compute_best_metrics()["f1@50"] + 2
    assert with_shuffled_fusion < threshold < full


@needs_data
def test_recall_on_subset_of_msrvtt(tmp_path, capsys):
    lines = (DATA / "msrvtt-val" / "captions.csv").read_text().splitlines()[:31]
    (tmp_path / "captions.csv").write_text("\n".join(lines))
    for line in lines[1:]:
        shutil.copy(DATA / "msrvtt-val" / line.split(",")[0], tmp_path)
    (scores,) = parse_json_lines(run_cli(capsys, "eval", "retrieval", tmp_path, "--model", "fast", "--json")[1])
    assert scores["r@1"] >= 65
