"""Regions, joined files, explanations and a study's outputs, through `gradio_client`."""

from pathlib import Path

import numpy as np
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from tests.actions.scenes import LABELS_TEXT, write_chapters, write_two_stations
from tests.helpers import write_images

REGIONS = "left=0,0,0.5,1\nright=0.5,0,0.5,1"


@pytest.fixture(scope="module")
def client(fast_app):
    return Client(fast_app, verbose=False)


def test_regions_give_results_a_report_videos_and_clips(client, tmp_path):
    videos = [handle_file(write_two_stations(tmp_path / "stations.mp4"))]
    response = client.predict(
        videos, LABELS_TEXT, regions=REGIONS, explain=True, uncertain=2, api_name="/recognize_many"
    )
    assert [(result["region"], result["count"]) for result in response["results"]] == [("left", 2), ("right", 1)]
    assert len(response["uncertain"]) == 2 and response["table"].lstrip("\ufeff").startswith("video,region,")
    left = client.predict(videos[0], LABELS_TEXT, region="left=0,0,0.5,1", explain=True, api_name="/recognize")
    assert left == response["results"][0] and left["explanation"]["windows"]
    report, rendered, clips = (
        [Path(file).name for file in client.predict(videos, LABELS_TEXT, regions=REGIONS, api_name=name)]
        for name in ("/report", "/render", "/action_clips")
    )
    assert report[:3] == ["report.html", "summary.csv", "transitions.csv"]
    assert ([name[:8] for name in rendered], len(clips)) == (["stations"] * 2, 3)
    with pytest.raises(AppError, match="outside the frame"):
        client.predict(videos, LABELS_TEXT, regions="a=0,0,2,1", api_name="/recognize_many")


def test_chapters_are_suggested_and_joined(client, tmp_path):
    paths = write_chapters(tmp_path)
    videos, names = list(map(handle_file, paths)), [path.name for path in paths]
    assert "join=True" in client.predict(videos, LABELS_TEXT, api_name="/recognize_many")["notes"][0]
    (result,) = client.predict(videos, LABELS_TEXT, join=True, api_name="/recognize_many")["results"]
    assert (result["count"], round(result["duration"]), result["files"]) == (3, 9, names)


def test_visitor_cannot_render_more_than_the_limit(tiny_space, tmp_path):
    video = write_images(tmp_path / "long.mp4", [np.zeros((16, 16, 3), np.uint8)] * 610, rate=1)
    with pytest.raises(AppError, match="A visitor can save 600 seconds"):
        Client(tiny_space, verbose=False).predict([handle_file(video)], api_name="/render")
