import io

from fontTools.ttLib import TTFont

from brdemo.study.fonts import select_families, shorten_text, subset_fonts, use_fonts
from tests.study.helpers import SCRIPT_LABELS


def test_bundled_fonts_cover_other_scripts():
    families, missing_characters = select_families(SCRIPT_LABELS)
    assert not missing_characters and all(family.startswith("brdemo ") for family in families)
    assert len(select_families(["pouring water"])[0]) == 1


def test_character_without_a_font_is_reported(caplog):
    with use_fonts(["a\U000e0fff"]):
        assert "\U000e0fff" in caplog.text


def test_subset_has_only_the_characters_in_use():
    assert subset_fonts(["pouring water"]) == []
    (font,) = subset_fonts(["ล้าง"])
    assert set(map(chr, TTFont(io.BytesIO(font)).getBestCmap())) == set("ล้าง")


def test_long_text_keeps_its_start_and_end():
    assert shorten_text("experiment/mouse\n12.mp4", 15) == "experim\u2026 12.mp4"
