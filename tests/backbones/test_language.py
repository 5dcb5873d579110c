import pytest

import brdemo
from brdemo.backbones.clip import BACKBONES
from brdemo.backbones.language import get_language_warnings, is_english
from tests.helpers import write_colour_video


@pytest.mark.parametrize("text", ["Zähne putzen", "lavarse las manos", "vélo rouge", "骑自行车", "a man играет"])
def test_other_languages_are_detected(text):
    assert not is_english(text)


@pytest.mark.parametrize("text", ["Rub your thumbs", "playing pickleball", "sautéing the onions", "don't run", "42"])
def test_english_is_accepted(text):
    assert is_english(text)


def test_multilingual_backbone_does_not_warn():
    assert get_language_warnings(BACKBONES["accurate"], ["Zähne putzen"]) == []


@pytest.mark.model
@pytest.mark.parametrize("argument", ["labels", "procedure"])
def test_fast_model_warns_about_other_languages(tmp_path, argument):
    video = write_colour_video(tmp_path / "a.mp4", [("red", 1)])
    result = brdemo.Recognizer("fast").recognize(video, **{argument: ["Zähne putzen", "waving a flag"]})
    (warning,) = [warning for warning in result.warnings if "English" in warning]
    assert "'Zähne putzen'" in warning and "flag" not in warning
