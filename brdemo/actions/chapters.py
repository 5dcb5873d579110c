"""Build chapter lists that satisfy YouTube's rules. YouTube ignores a list that breaks any of them."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from brdemo.actions.results import Recognition
from brdemo.datasets.formats.subtitles import FIRST_CHAPTER_TITLE
from brdemo.sources import get_files
from brdemo.speech.terms import get_content_terms, to_terms
from brdemo.utils.progress import ProgressCallback, no_progress
from brdemo.video.probe import probe_video

MIN_CHAPTER_SECONDS = 10
MIN_CHAPTER_COUNT = 3
LABEL_SEPARATOR = " / "
MAX_TITLE_LENGTH = 80
# A sentence with fewer content words, such as "Okay, here we go", is a title only if the chapter has no other.
MIN_TITLE_TERMS = 3


@dataclass
class Chapter:
    """One entry of a chapter list, which covers one or more consecutive actions."""

    start: int
    """In whole seconds, as it is written. YouTube measures durations between the written times."""
    labels: list[str]
    """Empty for the time before the first action."""
    spoken_title: str | None = None

    @property
    def title(self) -> str:
        return self.spoken_title or LABEL_SEPARATOR.join(dict.fromkeys(self.labels)) or FIRST_CHAPTER_TITLE


def build_chapters(result: Recognition) -> list[Chapter]:
    """Return one chapter per action, with short ones merged if that gives a list that YouTube accepts."""
    merged = _merge_short_chapters(result)
    chapters = merged if len(merged) >= MIN_CHAPTER_COUNT else _list_action_chapters(result)
    return [replace(chapter, spoken_title=result.chapter_titles.get(chapter.start)) for chapter in chapters]


def add_spoken_titles(result: Recognition, progress: ProgressCallback = no_progress) -> Recognition:
    """Return `result` with each chapter titled by its first full sentence, from subtitles or else from Whisper.

    A chapter in which nothing is said keeps its labels. Raise `ModelError` if Whisper is needed but unavailable.
    """
    from brdemo.speech.reader import read_speech

    warnings: list[str] = []
    sentences, offset = [], 0.0
    for path in get_files(result.recording):
        duration = probe_video(path).duration
        passages, file_warnings = read_speech(path, duration, progress)
        sentences += [(offset + (passage.start + passage.end) / 2, passage.text) for passage in passages]
        warnings, offset = warnings + file_warnings, offset + duration
    titles = {}
    for start, end in pairwise([*(chapter.start for chapter in build_chapters(result)), offset]):
        if texts := [text for time, text in sentences if start <= time < end]:
            titles[start] = _select_title(texts)
    if not sentences:
        warnings.append("No speech or subtitles were found, so the chapters are titled by their labels.")
    return replace(result, chapter_titles=titles, warnings=[*result.warnings, *warnings])


def get_chapter_warning(result: Recognition) -> str | None:
    """Return why YouTube will ignore the chapter list of `result`, or None if it satisfies the rules."""
    if len(_merge_short_chapters(result)) >= MIN_CHAPTER_COUNT:
        return None
    return (
        f"YouTube will ignore this chapter list: it needs at least {MIN_CHAPTER_COUNT} chapters "
        f"of {MIN_CHAPTER_SECONDS} s or longer."
    )


def _select_title(sentences: Sequence[str]) -> str:
    sentence = max(sentences, key=lambda text: min(len(get_content_terms(to_terms(text))), MIN_TITLE_TERMS))
    # YouTube rejects a description with angle brackets.
    title = sentence.replace("<", "").replace(">", "").strip("- .,\u3002")
    return title if len(title) <= MAX_TITLE_LENGTH else textwrap.wrap(title, MAX_TITLE_LENGTH - 1)[0] + "…"


def _list_action_chapters(result: Recognition) -> list[Chapter]:
    """Return one chapter per action, after an unlabelled one if needed, since the first must start at zero."""
    chapters = [Chapter(int(action.start), [action.label]) for action in result.actions]
    return [Chapter(0, []), *chapters] if chapters and chapters[0].start else chapters


def _merge_short_chapters(result: Recognition) -> list[Chapter]:
    """Group consecutive short chapters. A short group joins its predecessor, so a long chapter keeps its start."""
    end_marker = Chapter(int(result.duration), [])
    merged: list[Chapter] = []
    pending: Chapter | None = None
    for chapter, following in pairwise([*_list_action_chapters(result), end_marker]):
        if pending and merged and following.start - chapter.start >= MIN_CHAPTER_SECONDS:
            merged[-1].labels += pending.labels
            pending = None
        pending = pending or Chapter(chapter.start, [])
        pending.labels += chapter.labels
        if following.start - pending.start >= MIN_CHAPTER_SECONDS:
            merged.append(pending)
            pending = None
    if pending and merged:
        merged[-1].labels += pending.labels
    return merged
