"""The `recognize` command."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

import brdemo
from brdemo import settings
from brdemo.cli.options import DecoderOption, JsonOption, ModelOption, RayAddressOption
from brdemo.cli.output import print_message, show_progress_bar, suspend_progress_bars
from brdemo.cli.recognition_files import OutputFiles
from brdemo.cli.recognition_output import print_failure, print_recognition, print_uncertain_moments
from brdemo.errors import ModelError, NotAVideoError, VideoError, format_exception
from brdemo.regions import parse_regions
from brdemo.utils.progress import ProgressCallback
from brdemo.utils.tables import read_lines

if TYPE_CHECKING:
    from brdemo.video.discovery import CollectedVideos


def recognize_videos(
    input_paths: Annotated[list[Path], Argument(metavar="VIDEO_OR_FOLDER...")],
    labels_path: Annotated[
        Path | None, Option("--labels", metavar="FILE", help="One label per line. Default: the model's labels.")
    ] = None,
    preset: Annotated[
        Literal["everyday", "kitchen", "sport", "workshop"] | None, Option(help="Add a themed list of labels.")
    ] = None,
    procedure_path: Annotated[
        Path | None, Option("--procedure", metavar="FILE", help="The steps to verify, in order, one per line.")
    ] = None,
    table_path: Annotated[
        Path | None,
        Option("--table", metavar="FILE.csv", help="Save each label's count and seconds in each video, or its error."),
    ] = None,
    export_directory: Annotated[
        Path | None, Option("--export", metavar="DIR", help="Save each video's actions here.")
    ] = None,
    formats: Annotated[
        list[str] | None,
        Option("--format", metavar="NAMES", help="For --export: any of json,csv,vtt,chapters. Default: all."),
    ] = None,
    spoken_chapters: Annotated[
        bool, Option("--spoken-chapters", help="For --export: title the chapters by what is said in them.")
    ] = False,
    region_texts: Annotated[
        list[str] | None,
        Option(
            "--region",
            metavar="NAME=X,Y,WIDTH,HEIGHT",
            help="Give this part of the frame its own result. Fractions, from the top left. Repeatable.",
        ),
    ] = None,
    join: Annotated[bool, Option("--join", help="Read the files, in the order given, as one recording.")] = False,
    explain: Annotated[bool, Option("--explain", help="Add the model's intermediate outputs.")] = False,
    uncertain_count: Annotated[
        int | None, Option("--uncertain", metavar="N", min=1, help="List the N moments that most need a label.")
    ] = None,
    report_directory: Annotated[
        Path | None, Option("--report", metavar="DIR", help="Save report.html and its CSV tables here.")
    ] = None,
    groups_path: Annotated[
        Path | None,
        Option("--groups", metavar="FILE", help="For --report: a table of video,group. Default: the inputs' own."),
    ] = None,
    bin_seconds: Annotated[
        float | None, Option(metavar="SECONDS", help="For --report: the length of a time bin. Default: automatic.")
    ] = None,
    render_directory: Annotated[
        Path | None, Option("--render", metavar="DIR", help="Save an annotated MP4 of each result here.")
    ] = None,
    clips_directory: Annotated[
        Path | None, Option("--clips", metavar="DIR", help="Save an MP4 clip of each action here.")
    ] = None,
    model: ModelOption = None,
    decoder: DecoderOption = "pyav",
    ray_address: RayAddressOption = None,
    as_json: JsonOption = False,
) -> None:
    """Recognise the actions in each video, and print their count, order and times."""
    regions = parse_regions(region_texts)
    labels = _load_labels(labels_path, preset)
    steps = read_lines(procedure_path) if procedure_path else []
    files = OutputFiles(
        table_path,
        export_directory,
        formats,
        spoken_chapters,
        report_directory,
        groups_path,
        bin_seconds,
        render_directory,
        clips_directory,
    )
    files.prepare(input_paths)
    videos = _collect_recordings(input_paths, join)

    from brdemo.actions.batch import CANCELLED_MESSAGE, select_table_labels

    recognizer = brdemo.Recognizer(model or settings.get_default_actions_model())
    paths, has_failed = dict(videos.named_paths), False
    region_names: list[str | None] = [region.name for region in regions] if regions else [None]
    results: dict[tuple[str, str | None], brdemo.Recognition] = {}
    errors: dict[str, VideoError] = {}

    def save_summaries(unprocessed_reason: str = "") -> None:
        outcomes: list[tuple[str, brdemo.Recognition | VideoError]] = []
        for name in paths:
            video_results = [results[name, region] for region in region_names if (name, region) in results]
            outcomes += [(name, result) for result in video_results]
            if len(video_results) < len(region_names):
                outcomes.append((name, errors.get(name, VideoError(unprocessed_reason))))
        files.write_summaries(outcomes, select_table_labels(recognizer, labels), has_procedure=bool(steps))

    try:
        with settings.decoding_with(decoder), show_progress_bar() as progress:
            for name, outcome in brdemo.recognize_all(
                recognizer,
                videos,
                labels,
                procedure=steps,
                regions=regions,
                explain=explain,
                ray=ray_address,
                progress=progress,
            ):
                if spoken_chapters and not isinstance(outcome, VideoError):
                    outcome = _add_spoken_titles(outcome, progress)
                with suspend_progress_bars():
                    if not isinstance(outcome, VideoError):
                        results[name, outcome.region] = outcome
                        print_recognition(outcome, as_json)
                        has_failed |= not files.export_result(outcome)
                        continue
                    errors[name] = outcome
                    if isinstance(outcome, NotAVideoError) and paths[name] in videos.from_directories:
                        print_message(f"Warning: {outcome}")
                    else:
                        has_failed = True
                        print_failure(name, outcome, as_json)
    except KeyboardInterrupt:
        save_summaries(CANCELLED_MESSAGE)
        raise
    except Exception as error:
        if results or errors:  # An invalid argument fails before the first video, and must not replace earlier files.
            save_summaries(f"Not processed: the run failed with {format_exception(error)}")
        raise
    if uncertain_count:
        print_uncertain_moments(results.values(), uncertain_count, as_json)
    save_summaries()
    has_failed |= not files.write_videos(list(results.values()), regions, select_table_labels(recognizer, labels))
    if not as_json:
        print_message(f"Ran on {recognizer.device_name}.")
    raise Exit(int(has_failed or not results))


def _add_spoken_titles(result: "brdemo.Recognition", progress: ProgressCallback) -> "brdemo.Recognition":
    """Return `result` with spoken chapter titles, or with a warning if its audio or Whisper cannot be loaded."""
    try:
        return brdemo.add_spoken_titles(result, progress)
    except (ModelError, VideoError) as error:
        return replace(result, warnings=[*result.warnings, f"The chapters are titled by their labels. {error}"])


def _collect_recordings(input_paths: list[Path], join: bool) -> "CollectedVideos":
    """Return the videos of `input_paths`, or the one recording that they join into, and print the notes on them."""
    from brdemo.actions.recordings import list_recordings
    from brdemo.video.discovery import collect_videos
    from brdemo.video.joining import describe_chapters

    videos = collect_videos(input_paths)
    for warning in videos.notes:
        print_message(f"Warning: {warning}")
    if not join and (note := describe_chapters(path for _, path in videos.named_paths)):
        print_message(f"Note: {note}")
    with show_progress_bar() as progress:
        return replace(videos, named_paths=list_recordings(videos, join, progress))


def _load_labels(labels_path: Path | None, preset_name: str | None) -> list[str]:
    from brdemo.datasets.labels import load_preset

    labels = read_lines(labels_path) if labels_path else []
    if preset_name:
        labels += load_preset(preset_name)
    return labels
