"""Reads what is said in one video, outside a gallery. Nothing is stored."""

from itertools import batched, chain
from pathlib import Path

from brdemo.speech.container import read_container
from brdemo.speech.sidecars import find_sidecars
from brdemo.speech.subtitles import read_subtitles
from brdemo.speech.transcriber import TRANSCRIBING_STAGE, get_batch_size, transcribe_windows
from brdemo.speech.transcript import Passage, build_passages
from brdemo.speech.voice_activity import iter_speech_windows
from brdemo.utils.progress import ProgressCallback


def read_speech(path: Path, duration: float, progress: ProgressCallback) -> tuple[list[Passage], list[str]]:
    """Return the passages of the video's subtitles, one track after another, or else of its transcript, and warnings.

    Raise `VideoError` if `path` cannot be read, and `ModelError` if Whisper is needed but unavailable.
    """
    if path.is_dir():  # An image sequence.
        return [], []
    container = read_container(path)
    subtitles = read_subtitles(container, find_sidecars([path]).get(path, ()), duration)
    if subtitles.covers_speech or not container.has_audio:
        return subtitles.passages, subtitles.warnings
    windows = iter_speech_windows(path, 0, duration, lambda seconds: progress(TRANSCRIBING_STAGE, seconds, duration))
    words = [word for batch in batched(windows, get_batch_size()) for word in chain(*transcribe_windows(batch))]
    return build_passages(words, "transcript"), subtitles.warnings
