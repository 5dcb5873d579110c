"""Results of the public API on the demo videos, compared with `golden_outputs.json`.

After an intended change of results, record them again with `BRDEMO_TEST_RECORD_GOLDEN=1`.
"""

import json
import os
from pathlib import Path

import pytest

import brdemo
from tests import demo_videos

pytestmark = pytest.mark.model

GOLDEN_PATH = Path(__file__).with_name("golden_outputs.json")
IS_RECORDING = bool(os.environ.get("BRDEMO_TEST_RECORD_GOLDEN"))
# Covers float32 rounding on other processors. Times, labels and statuses must be equal.
SCORE_TOLERANCE = 0.01
SCORE_KEYS = {"confidence", "score"}
LABELS = ["talking in a car", "riding a bike", "stretching in a meadow", "swimming"]
STEPS = ["riding a bike", "swimming (optional)", "talking in a car (at least 2 s)"]
QUERIES = ["a cyclist in traffic", "our planet from space", "a lion, then a cheetah", "a submarine", "paris.mp4"]


@pytest.fixture(autouse=True)
def use_float32(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("BRDEMO_DEVICE", "cpu")
    monkeypatch.setenv("BRDEMO_PRECISION", "fp32")
    monkeypatch.setenv("BRDEMO_VECTOR_CACHE", str(tmp_path_factory.getbasetemp() / "golden-embeddings"))


def approximate_scores(value, key=None):
    if isinstance(value, dict):
        return {name: approximate_scores(child, name) for name, child in value.items()}
    if isinstance(value, list):
        return [approximate_scores(child) for child in value]
    return pytest.approx(value, abs=SCORE_TOLERANCE) if key in SCORE_KEYS and value is not None else value


def remove_unstable_fields(value):
    """Drop message wording, file dates, and content hashes, which depend on the video encoder's version."""
    if isinstance(value, dict):
        return {
            key: remove_unstable_fields(child)
            for key, child in value.items()
            if key not in ("id", "note", "warnings", "date")
        }
    return [remove_unstable_fields(child) for child in value] if isinstance(value, list) else value


def assert_matches_golden(name, results):
    actual = remove_unstable_fields(json.loads(json.dumps([result.to_dict() for result in results])))
    golden = json.loads(GOLDEN_PATH.read_bytes())
    if IS_RECORDING:
        golden[name] = actual
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in golden.items())
        GOLDEN_PATH.write_text(f"{{\n{lines}\n}}\n")
    assert actual == approximate_scores(golden[name])


@pytest.mark.parametrize("model", ["accurate", "fast"])
def test_zero_shot_recognition_matches_golden(model):
    recognizer = brdemo.Recognizer(model)
    (four_actions, _), (two_actions, _) = demo_videos.get_action_examples()
    results = [
        recognizer.recognize(four_actions, LABELS),
        recognizer.recognize(two_actions),
        recognizer.recognize(two_actions, procedure=STEPS),
        recognizer.recognize(four_actions, procedure=STEPS),
    ]
    assert_matches_golden(f"recognize {model}", results)


@pytest.mark.parametrize("model", ["accurate", "fast"])
def test_search_matches_golden(model, tmp_path):
    gallery = brdemo.Gallery(tmp_path / "gallery", model)
    gallery.index(demo_videos.get_demo_gallery_directory())
    results = [gallery.search(query, top_k=2, keep_all=True) for query in QUERIES]
    results.append(gallery.more_like(results[0].results[0], top_k=2))
    assert_matches_golden(f"search {model}", results)


def test_supervised_recognition_matches_golden(tmp_path):
    (four_actions, _), (two_actions, _) = demo_videos.get_action_examples()
    rows = [(0, 4, "talking"), (4, 7, "cycling"), (7, 10.7, "stretching"), (10.7, 14.7, "talking")]
    table = tmp_path / "segments.csv"
    table.write_text("video,start,end,label\n" + "".join(f"four-actions.mp4,{s},{e},{label}\n" for s, e, label in rows))
    trained = brdemo.train_actions(Path(four_actions).parent, tmp_path / "model", segments=[table], steps=20)
    assert_matches_golden("recognize supervised", [brdemo.Recognizer(trained.folder).recognize(two_actions)])
