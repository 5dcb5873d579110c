"""Selects the fonts that cover a text. Matplotlib then shapes it, and falls back from one font to the next."""

import io
import logging
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from warnings import catch_warnings, filterwarnings

from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.ft2font import FT2Font

# Noto Sans for most living scripts, so that a machine without fonts, such as a container, renders them too.
FONT_PACKAGES = ("manimgx_fonts", "noto_cjk_sans_jp_regular")
BASE_FONT = "NotoSans[wght]"
# Matplotlib's last fallback has a placeholder for every character.
PLACEHOLDER_FAMILY = "Last Resort"
ELLIPSIS = "\u2026"

logger = logging.getLogger("brdemo")
_matplotlib_lock = threading.Lock()


@contextmanager
def use_fonts(texts: Iterable[str]) -> Iterator[list[str]]:
    """Yield the font families for `texts`, while holding the lock on Matplotlib's global state.

    Characters that no bundled or installed font has are logged once, and drawn as placeholders.
    """
    with _matplotlib_lock, catch_warnings():
        filterwarnings("ignore", "Glyph .* missing from font")
        families, missing_characters = select_families(texts)
        if missing_characters:
            logger.warning(f"No installed font has these characters, so they appear as boxes: {missing_characters}")
        yield families


def select_families(texts: Iterable[str]) -> tuple[list[str], str]:
    """Return a short list of font families that covers `texts`, and the characters that it does not cover."""
    uncovered = {character for text in texts for character in text if _needs_glyph(character)}
    bundled_fonts = _register_bundled_fonts()
    families = [bundled_fonts[0].name]
    for font in [*bundled_fonts, *fontManager.ttflist]:
        if not uncovered:
            break
        if font.style != "normal" or font.name.startswith(PLACEHOLDER_FAMILY):
            continue
        with suppress(OSError, RuntimeError):  # The font cache can list a file that is gone or invalid.
            face = FT2Font(font.fname, face_index=font.index)
            if covered := {character for character in uncovered if face.get_char_index(ord(character))}:
                uncovered -= covered
                families.append(font.name)
    return list(dict.fromkeys(families)), "".join(sorted(uncovered))


def subset_fonts(texts: Sequence[str]) -> list[bytes]:
    """Return, as WOFF, the bundled fonts that `texts` need besides `BASE_FONT`, reduced to their characters."""
    families, _ = select_families(texts)
    fonts = [font for font in _register_bundled_fonts()[1:] if font.name in families]
    return [_subset_font(font.fname, "".join(texts)) for font in fonts]


def _subset_font(path: str, text: str) -> bytes:
    from fontTools import subset

    options, output = subset.Options(flavor="woff"), io.BytesIO()
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=set(map(ord, text)))
    with subset.load_font(path, options, dontLoadGlyphNames=True) as font:
        subsetter.subset(font)
        subset.save_font(font, output, options)
    return output.getvalue()


def shorten_text(text: str, max_length: int) -> str:
    """Return `text` without control characters, with an ellipsis in its middle if it exceeds `max_length`."""
    text = "".join(" " if unicodedata.category(character) in ("Cc", "Cs") else character for character in text)
    if len(text) <= max_length:
        return text
    tail_length = (max_length - 1) // 2
    return text[: max_length - 1 - tail_length] + ELLIPSIS + text[len(text) - tail_length :]


def _needs_glyph(character: str) -> bool:
    return unicodedata.category(character) not in ("Cc", "Cf", "Cs") and not "\ufe00" <= character <= "\ufe0f"


@cache
def _register_bundled_fonts() -> list[FontEntry]:
    """Register the fonts under private family names, which no installed font shadows. `BASE_FONT` is first."""
    paths = [path for package in FONT_PACKAGES for path in Path(str(files(package))).glob("*.[ot]tf")]
    paths = sorted(
        (path for path in paths if "Italic" not in path.stem), key=lambda path: (path.stem != BASE_FONT, path)
    )
    fonts = [FontEntry(fname=str(path), name=f"brdemo {path.stem}", weight=400, size="scalable") for path in paths]
    fontManager.ttflist.extend(fonts)
    return fonts
