"""Reads subtitle files, and converts cues and tags to passages."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from pathlib import Path

from brdemo.datasets.formats.subtitles import read_cues
from brdemo.errors import InputError, VideoError
from brdemo.speech.container import ContainerInfo, Cue, SubtitleTrack, decode_subtitle_text
from brdemo.speech.sidecars import is_forced
from brdemo.speech.transcript import Passage, Word, build_passages, split_words
from brdemo.utils.tables import normalize_text, parse_seconds

MAX_FILE_BYTES = 32 << 20
# A cue's number, which need not follow a blank line, and the empty first line of YouTube's automatic captions.
CUE_NOISE = re.compile(r"^\d+ *\n(?=.*-->)|^ \n(?=.*<c>)", re.MULTILINE)
# Drones and dashboard cameras log their sensors as subtitles.
TELEMETRY = re.compile(
    r"\b(?:FrameCnt|SrtCnt|DiffTime)\b|\[(?:iso|latitude) ?:|\bGPS ?\(|\bISO[: ]\d+,? (?:Shutter|EV)"
)
# Rolling captions repeat the previous line in a cue that starts within this time of the previous cue's end.
ROLLING_GAP_SECONDS = 0.05
# In text without punctuation, a passage ends with the cue that brings it to this length.
UNPUNCTUATED_PASSAGE_WORDS = 8


@dataclass
class Subtitles:
    """The subtitles of one video, from all of its tracks and files."""

    passages: list[Passage] = field(default_factory=list)
    covers_speech: bool = False
    """Whether there is a track that is not forced, which makes transcription unnecessary."""
    warnings: list[str] = field(default_factory=list)


def read_subtitles(container: ContainerInfo, sidecars: Iterable[Path], duration: float) -> Subtitles:
    """Return the subtitles in `sidecars` and `container`, for a video of `duration` seconds. Copies are dropped."""
    result, tracks, seen_texts = Subtitles(), [], set()
    for sidecar in sidecars:
        try:
            cues, skipped_count = read_subtitle_file(sidecar)
        except (InputError, VideoError) as error:
            result.warnings.append(str(error))
            continue
        if skipped_count:
            result.warnings.append(f"{sidecar.name}: {skipped_count} cue(s) with invalid times were skipped.")
        if late_count := sum(cue.start >= duration for cue in cues):
            result.warnings.append(f"{sidecar.name}: {late_count} cue(s) after the end of the video were skipped.")
        tracks.append(SubtitleTrack(cues, is_forced(sidecar)))
    for track in [*tracks, *container.subtitles]:
        if any(TELEMETRY.search(cue.text) for cue in track.cues[:3]):
            result.warnings.append("Subtitles that hold a camera's telemetry were skipped.")
            continue
        words = convert_cues_to_words(track.cues, duration)
        result.covers_speech |= bool(words) and not track.is_forced
        if words and (text := "".join(word.text for word in words)) not in seen_texts:
            seen_texts.add(text)
            result.passages += build_passages(words, "subtitles")
    return result


def build_tag_passages(tags: Iterable[str], duration: float) -> list[Passage]:
    """Return the passages of a video's title and description. Each spans its whole `duration`."""
    return [
        passage
        for tag in tags
        for line in tag.splitlines()
        for passage in build_passages([Word(word, 0, duration) for word in split_words(normalize_text(line))], "tags")
    ]


def read_subtitle_file(path: Path) -> tuple[list[Cue], int]:
    """Return the cues in `path` and the number of invalid ones. Raise `InputError` if the file cannot be used."""
    text = "\n".join(_read_text(path).splitlines())
    if re.search(r"\d *--> *\d", text):
        parsed = _parse_srt_or_webvtt(text, path.name)
        return [cue for cue in parsed if cue], parsed.count(None)
    if cues := decode_subtitle_text(path, text):
        return cues, 0
    cause = "is not a text subtitle format that brdemo reads" if text.strip() not in ("", "WEBVTT") else "is empty"
    raise InputError(f"{path.name} {cause}, so it was skipped. Save the subtitles as SRT or WebVTT.")


def convert_cues_to_words(cues: Sequence[Cue], duration: float) -> list[Word]:
    """Return the words of `cues` up to `duration` seconds, each with a share of its cue's time by its length."""
    words: list[Word] = []
    previous, passage_start = Cue(0, 0, ""), 0
    for cue in sorted(cues, key=lambda cue: cue.start):
        cue = replace(cue, text=normalize_text(cue.text) + " ")
        text = cue.text
        if cue.start - previous.end < ROLLING_GAP_SECONDS:
            is_transition = cue.end - cue.start < ROLLING_GAP_SECONDS and previous.text.endswith(text)
            text = "" if is_transition else text.removeprefix(previous.text)
        previous, start, end = cue, max(cue.start, 0), min(cue.end, duration)
        if start >= duration or end < start or not any(map(str.isalnum, text)):
            continue
        if words and _starts_sentence(words[-1].text, text, len(words) - passage_start):
            words[-1], passage_start = replace(words[-1], ends_passage=True), len(words)
        texts = split_words(text)
        offsets = list(accumulate(map(len, texts), initial=0))
        times = [start + (end - start) * offset / offsets[-1] for offset in offsets]
        words += [Word(word, *word_times) for word, word_times in zip(texts, pairwise(times), strict=True)]
    return words


def _starts_sentence(previous_word: str, cue_text: str, pending_word_count: int) -> bool:
    """Return whether a cue starts a new passage, which subtitles often show by a capital letter alone."""
    if previous_word.rstrip().endswith(","):
        return False
    is_capitalised = cue_text.lstrip("- ")[:1].isupper() and not cue_text.startswith(("I ", "I'"))
    has_no_case = cue_text.lower() == cue_text.upper()
    return is_capitalised or has_no_case or pending_word_count >= UNPUNCTUATED_PASSAGE_WORDS


def _read_text(path: Path) -> str:
    import chardet

    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path.name} is larger than {MAX_FILE_BYTES >> 20} MB, so it was skipped.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path.name} cannot be opened: {error.strerror}.") from error
    # charset-normalizer cannot tell the Latin code pages apart.
    if not (
        encoding := chardet.detect(content, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=MAX_FILE_BYTES)[
            "encoding"
        ]
    ):
        raise InputError(f"{path.name} is not text, so it was skipped. Save the subtitles as SRT in UTF-8.")
    return content.decode(encoding, errors="replace")


def _parse_srt_or_webvtt(text: str, file_name: str) -> list[Cue | None]:
    """Return each cue, or None if its times are invalid. FFmpeg's demuxers drop the file from such a cue on."""
    cues: list[Cue | None] = []
    for record in read_cues(CUE_NOISE.sub("", text), file_name).records:
        start, end = (parse_seconds(time.text) if time else None for time in (record.start, record.end))
        cues.append(None if start is None or end is None or end < start else Cue(start, end, record.label))
    return cues
