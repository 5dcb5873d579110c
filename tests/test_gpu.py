"""Each kind of head, trained and run on a GPU and compared with the CPU. Seeded weights need no download."""

import json

import open_clip
import pytest
import timm
import torch
from gradio_client import handle_file

import brdemo
from brdemo.backbones.motion_encoder import TIMM_WEIGHTS, MotionEncoderConfig, get_motion_encoder
from brdemo.backbones.open_clip_loader import OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS
from brdemo.checkpoints.serialization import BackboneId, save_head, save_tensors
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.features.local_backend import extract_video_features
from brdemo.retrieval.feature_extraction import get_search_sampling_options, to_video_embeddings
from brdemo.retrieval.retriever import Retriever
from brdemo.retrieval.span_proposals import propose_spans
from brdemo.training.actions.supervised import extract_supervised_features, train_supervised_head
from brdemo.utils.progress import no_progress
from tests.helpers import COLOURS, write_colour_video, write_csv, write_labelled_dataset

pytestmark = [pytest.mark.model, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")]

SCRIPTS = [
    [("red", 3), ("green", 4), ("blue", 3)],
    [("blue", 4), ("red", 3), ("green", 3)],
    [("green", 3), ("blue", 3), ("red", 4)],
]
TEST_SCRIPT = [("blue", 4), ("green", 5), (None, 5), ("red", 4)]


def recognize_on_both_devices(model, tmp_path, monkeypatch):
    """Return the actions predicted on the GPU, after asserting that the CPU predicts the same."""
    video, predictions = write_colour_video(tmp_path / "new.mp4", TEST_SCRIPT, seed=9), []
    for device in ("cuda", "cpu"):
        monkeypatch.setenv("BRDEMO_DEVICE", device)
        monkeypatch.setenv("BRDEMO_VECTOR_CACHE", str(tmp_path / device))
        recognizer = brdemo.Recognizer(model)
        predictions.append([(action.label, action.start, action.end) for action in recognizer.recognize(video).actions])
        assert recognizer.head.device.type == recognizer.backbone.device.type == device
    assert predictions[0] == predictions[1]
    return predictions[0]


def test_supervised_head(tmp_path, monkeypatch):
    torch.manual_seed(0)
    save_tensors(
        timm.create_model("vit_small_patch14_dinov2", num_classes=0, init_values=0.3).state_dict(),
        tmp_path / TIMM_WEIGHTS,
    )
    encoder = get_motion_encoder(BackboneId(str(tmp_path), "seeded"), MotionEncoderConfig())
    data = load_action_dataset(write_labelled_dataset(tmp_path / "videos", SCRIPTS), "train")
    head = train_supervised_head(
        encoder, data.labels, extract_supervised_features(encoder, data, no_progress), None, no_progress
    ).head
    assert {tensor.device.type for tensor in head.state_dict().values()} == {"cuda"}
    save_head(tmp_path / "model", head, head.config, "", full_precision=True)
    assert recognize_on_both_devices(tmp_path / "model", tmp_path, monkeypatch) == [
        ("blue", 0, 4),
        ("green", 4, 9),
        ("red", 14, 18),
    ]


def write_seeded_clip(directory):
    torch.manual_seed(0)
    sizes = open_clip.get_model_config("ViT-B-32")
    save_tensors(open_clip.CLIP(**sizes).state_dict(), directory / OPEN_CLIP_WEIGHTS)
    (directory / OPEN_CLIP_CONFIG).write_text(json.dumps({"model_cfg": sizes}))
    return str(directory)


@pytest.mark.parametrize("option", ["from_scratch", "tune_backbone"])
def test_zero_shot_and_finetuned_heads(tmp_path, monkeypatch, option):
    videos = write_labelled_dataset(tmp_path / "videos", SCRIPTS)
    trained = brdemo.train_actions(
        videos, tmp_path / "model", write_seeded_clip(tmp_path), steps=60, batch=4, **{option: True}
    )
    assert recognize_on_both_devices(trained.folder, tmp_path, monkeypatch)


def test_retrieval_head(tmp_path, monkeypatch):
    videos = [write_colour_video(tmp_path / "clips" / f"{colour}.mp4", [(colour, 3)]) for colour in COLOURS]
    write_csv(tmp_path / "clips" / "captions.csv", ["video", "caption"], [(v.name, f"a {v.stem} wall") for v in videos])
    model = brdemo.train_retrieval(
        tmp_path / "clips", tmp_path / "model", write_seeded_clip(tmp_path), from_scratch=True, steps=20
    )
    scores = []
    for device in ("cuda", "cpu"):
        monkeypatch.setenv("BRDEMO_DEVICE", device)
        retriever = Retriever(str(model))
        assert retriever.head.device.type == retriever.backbone.device.type == device
        video_embeddings = to_video_embeddings(
            extract_video_features(retriever.backbone, videos[0], get_search_sampling_options())
        )
        spans = retriever.encode_spans(propose_spans(video_embeddings, retriever.head.config.spans))
        scores.append(retriever.head.compute_scores(retriever.encode_texts(["a red wall", "a blue wall"]), spans))
    assert torch.allclose(*scores, atol=0.01)


def test_app(owner, tiny_actions, colour_actions, colour_captions, monkeypatch):
    assert f"Running on {torch.cuda.get_device_name()} (CUDA)" in json.dumps(owner.config)
    response = owner.predict(handle_file(colour_actions / "v0.mp4"), api_name="/recognize")
    monkeypatch.setenv("BRDEMO_DEVICE", "cpu")
    on_cpu = brdemo.Recognizer(tiny_actions).recognize(colour_actions / "v0.mp4").actions
    assert on_cpu and [(a["start"], a["end"]) for a in response["actions"]] == [(a.start, a.end) for a in on_cpu]
    owner.predict([handle_file(video) for video in colour_captions.glob("*.mp4")], api_name="/add_videos")
    assert owner.predict("a blue wall", keep_all=True, api_name="/search")["results"][0]["video"] == "blue.mp4"
    owner.predict(
        "\n".join(video["id"] for video in owner.predict(api_name="/list_videos")["videos"]), api_name="/remove_videos"
    )
