"""The API, through `gradio_client` and MCP, on the pretrained `fast` models."""

import re
import shutil
from ast import literal_eval
from pathlib import Path

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image

from brdemo.datasets.examples import catalog
from brdemo.video.probe import probe_video
from brdemo.video.seeking import decode_frames_from
from tests import demo_videos
from tests.helpers import ROOT, parse_json_lines, run_cli
from tests.ui.server import call_tool, encode_data_uri, run_app

API_PAGE = ROOT / "docs" / "api.md"


@pytest.fixture(scope="module")
def client(fast_app):
    return Client(fast_app, verbose=False)


def list_parameters(endpoint, has_default):
    return [item["parameter_name"] for item in endpoint["parameters"] if item["parameter_has_default"] == has_default]


def test_endpoint_names_and_arguments_match_the_docs_and_have_mcp_descriptions(client):
    endpoints = client.view_api(return_format="dict")["named_endpoints"]
    documented = {
        name: [re.findall(r"`(\w+)`", cell) for cell in (required, optional)]
        for name, required, optional in re.findall(r"^\| `(/\w+)` \|(.*?)\|(.*?)\|", API_PAGE.read_text("utf-8"), re.M)
    }
    assert documented == {
        name: [list_parameters(endpoint, has_default) for has_default in (False, True)]
        for name, endpoint in endpoints.items()
    }
    tools = call_tool(client.src.rstrip("/"))["tools"]
    assert {f"/{tool['name']}" for tool in tools} == set(endpoints)
    for tool in tools:
        assert tool["description"]
        assert all(item["description"] and item["type"] for item in tool["inputSchema"]["properties"].values()), tool


def test_mcp_client_can_recognize_and_search(client):
    (video, labels), url = demo_videos.get_action_examples()[0], client.src.rstrip("/")
    response = call_tool(url, "recognize", video=encode_data_uri(Path(video)), labels=labels)
    assert literal_eval(response["content"][0]["text"])["count"] == 4
    assert "meadow.mp4" in call_tool(url, "search", query="a cartoon rabbit")["content"][0]["text"]


def test_image_search_similarity_search_and_clip_export(client, tmp_path):
    _, frame = next(decode_frames_from(demo_videos.CYCLIST_SHOT.path, 4.5))
    Image.fromarray(frame.to_image(640, 272)).save(tmp_path / "cyclist.png")
    image = handle_file(tmp_path / "cyclist.png")
    (hit,) = client.predict(image, top_k=1, api_name="/search_picture")["results"]
    assert hit["video"] == "street.mp4" and 0 < hit["start"] < 4.5 < hit["end"] < 10
    similar_hits = client.predict(hit["id"], 4, 8, api_name="/more_like")["results"]
    assert {other["video"] for other in similar_hits} == {path.name for path in catalog.list_gallery_videos()}
    assert probe_video(Path(client.predict(hit["id"], 4, 6, api_name="/clip"))).duration == pytest.approx(2, abs=0.1)
    with pytest.raises(AppError, match="no video with that id"):
        client.predict("' OR true --", 0, 1, api_name="/clip")


def test_export_returns_all_formats(client):
    files = client.predict(handle_file(demo_videos.get_action_examples()[1][0]), api_name="/export")
    assert [Path(file).name.removeprefix("two-actions") for file in files] == [".json", ".csv", ".vtt", ".chapters.txt"]


def test_recognize_matches_the_cli(client, tmp_path, capsys):
    video, labels = demo_videos.get_action_examples()[0]
    (tmp_path / "labels.txt").write_text(labels)
    _, stdout, _ = run_cli(capsys, "recognize", video, "--labels", tmp_path / "labels.txt", "--model", "fast", "--json")
    result = client.predict(handle_file(video), labels, api_name="/recognize")
    assert [result] == parse_json_lines(stdout)
    assert result["count"] == 4


def test_recognize_reports_procedure_steps(client):
    video = handle_file(demo_videos.get_action_examples()[1][0])
    result = client.predict(video, procedure="riding a bike\nswimming\ntalking in a car", api_name="/recognize")
    assert [step["status"] for step in result["procedure"]["steps"]] == ["done", "missed", "done"]


def test_search_switches_from_the_samples_to_a_gallery_indexed_by_the_cli(client, fast_app, capsys):
    sample_result = client.predict("a cartoon rabbit", api_name="/search")
    assert (sample_result["samples"], sample_result["results"][0]["video"]) == (True, "meadow.mp4")
    assert sample_result["gallery"] == "Samples"
    gallery_options = ["--gallery", fast_app.home / "gallery"]
    assert client.predict(api_name="/list_videos")["videos"] == []
    run_cli(capsys, "index", demo_videos.get_action_examples()[0][0], *gallery_options, "--model", "fast")
    result = client.predict("a cyclist on a street", top_k=3, api_name="/search")
    assert [hit["video"] for hit in result["results"]] == ["four-actions.mp4"]
    assert result.pop("gallery") == "Your videos"
    assert [result] == parse_json_lines(
        run_cli(capsys, "search", "a cyclist on a street", *gallery_options, "--json")[1]
    )
    assert client.predict(result["results"][0]["id"], api_name="/remove_videos") == {"removed": 1}


def test_invalid_input_raises_a_descriptive_error(client, tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    video = handle_file(tmp_path / "notes.mp4")
    with pytest.raises(AppError, match=r"notes\.mp4 is not a video"):
        client.predict(video, api_name="/recognize")
    with pytest.raises(AppError, match="no actions model named"):
        client.predict(video, model=str(ROOT / "weights_cards" / "actions-fast"), api_name="/recognize")
    with pytest.raises(AppError, match="query is empty"):
        client.predict("  ", api_name="/search")


@pytest.mark.app
def test_missing_weights_without_hub_access_raise_a_descriptive_error(tmp_path):
    with (
        run_app(tmp_path, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path / "empty")) as url,
        pytest.raises(AppError, match="Hub cannot be reached"),
    ):
        Client(url, verbose=False).predict("a cartoon rabbit", api_name="/search")


def test_recognize_many_combines_uploads_and_a_directory_in_one_table(client, tmp_path):
    (uploaded_video, labels), (directory_video, _) = demo_videos.get_action_examples()
    (tmp_path / "day 1").mkdir()
    (tmp_path / "day 1" / "notes.mp4").write_text("not a video")
    shutil.copy(directory_video, tmp_path / "day 1")
    response = client.predict([handle_file(uploaded_video)], labels, folder=str(tmp_path), api_name="/recognize_many")
    assert [(result["video"], result.get("count"), "error" in result) for result in response["results"]] == [
        ("day 1/notes.mp4", None, True),
        ("day 1/two-actions.mp4", 2, False),
        ("four-actions.mp4", 4, False),
    ]
    assert {"four-actions.mp4,swimming,0,0.0,", "day 1/two-actions.mp4,swimming,0,0.0,"} < set(
        response["table"].splitlines()
    )
    assert response["results"][0]["error"] in response["table"].splitlines()[1]
