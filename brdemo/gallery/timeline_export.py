"""Export of moments as consecutive clips in an OpenTimelineIO file or a CMX 3600 edit decision list (EDL)."""

import json
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any
from urllib.parse import quote

from brdemo.gallery.results import SelectedMoment
from brdemo.utils.tables import normalize_text
from brdemo.video.timecode import Reel, convert_frame, format_timecode, read_reel

TITLE = "brdemo moments"
FRAME_CODE_MODES = {False: "FCM: NON-DROP FRAME", True: "FCM: DROP FRAME"}


def to_otio(moments: Sequence[SelectedMoment]) -> str:
    """Return OpenTimelineIO JSON with a video track, and an audio track if any source has audio."""
    reels = _probe_sources(moments)
    video_clips = [_build_clip(moment, reels[moment.path]) for moment in moments]
    audio_clips = [
        clip if reels[moment.path].has_audio else _build_object("Gap.1", "", source_range=clip["source_range"])
        for moment, clip in zip(moments, video_clips, strict=True)
    ]
    tracks = [_build_object("Track.1", "V1", kind="Video", children=video_clips)]
    if any(reel.has_audio for reel in reels.values()):
        tracks.append(_build_object("Track.1", "A1", kind="Audio", children=audio_clips))
    return json.dumps(
        _build_object("Timeline.1", TITLE, tracks=_build_object("Stack.1", "tracks", children=tracks)), indent=1
    )


def to_edl(moments: Sequence[SelectedMoment]) -> str:
    """Return a CMX 3600 EDL. Its single frame rate and its record timecode's drop-frame mode are the first video's.

    Each source keeps its own timecode, and an FCM line precedes each event at which the drop-frame mode changes.
    """
    reels, record_in = _probe_sources(moments), 0
    is_drop_frame = record_is_drop_frame = bool(moments) and reels[moments[0].path].is_drop_frame
    lines = [f"TITLE: {TITLE}", FRAME_CODE_MODES[is_drop_frame], ""]
    for event_number, moment in enumerate(moments, 1):
        reel, rate = reels[moment.path], reels[moments[0].path].rate
        start_frame, stop_frame = _get_frame_range(moment, reel)
        frame_count = max(1, round((stop_frame - start_frame) * rate / reel.rate))
        source_in, source_is_drop_frame = convert_frame(start_frame, reel, rate)
        if source_is_drop_frame != is_drop_frame:
            is_drop_frame = source_is_drop_frame
            lines.append(FRAME_CODE_MODES[is_drop_frame])
        times = " ".join(
            format_timecode(frame, rate, mode)
            for start, mode in ((source_in, is_drop_frame), (record_in, record_is_drop_frame))
            for frame in (start, start + frame_count)
        )
        record_in += frame_count
        lines += [
            f"{event_number:03}  AX       {'AA/V' if reel.has_audio else 'V':5} C        {times}",
            f"* FROM CLIP NAME: {_join_lines(Path(moment.video).name)}",
            f"* FROM FILE: {_join_lines(str(moment.exported_path))}",
            f"* COMMENT: {normalize_text(moment.query)}",
            *([f"* COMMENT: {normalize_text(moment.text)}"] if moment.text else []),
            "",
        ]
    return "\r\n".join(lines)


def _probe_sources(moments: Sequence[SelectedMoment]) -> dict[Path, Reel]:
    return {path: read_reel(path) for path in {moment.path for moment in moments}}


def _get_frame_range(moment: SelectedMoment, reel: Reel) -> tuple[int, int]:
    start_frame = reel.get_frame_number(moment.start)
    return start_frame, max(start_frame + 1, reel.get_frame_number(moment.end))


def _build_clip(moment: SelectedMoment, reel: Reel) -> dict[str, Any]:
    url = quote(moment.video) if moment.is_private else moment.path.as_uri()
    available_range = _build_time_range(reel.first_frame, reel.get_frame_number(moment.duration), reel.rate)
    return _build_object(
        "Clip.1",
        Path(moment.video).name,
        source_range=_build_time_range(*_get_frame_range(moment, reel), reel.rate),
        media_reference=_build_object("ExternalReference.1", "", target_url=url, available_range=available_range),
        metadata={"brdemo": {"query": moment.query, "score": moment.score, "text": moment.text}},
    )


def _build_time_range(start_frame: int, stop_frame: int, rate: Fraction) -> dict[str, Any]:
    start, duration = (
        {"OTIO_SCHEMA": "RationalTime.1", "rate": float(rate), "value": value}
        for value in (start_frame, stop_frame - start_frame)
    )
    return {"OTIO_SCHEMA": "TimeRange.1", "start_time": start, "duration": duration}


def _build_object(schema: str, name: str, **fields: Any) -> dict[str, Any]:
    return {"OTIO_SCHEMA": schema, "name": name, **fields}


def _join_lines(text: str) -> str:
    return " ".join(text.splitlines())
