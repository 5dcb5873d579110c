"""Commands that index and search a gallery, and train and evaluate retrieval models."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from typer import Argument, Exit, Option

import brdemo
from brdemo import settings
from brdemo.cli.options import (
    AnnotationPathsOption,
    CreditOption,
    DecoderOption,
    FromScratchOption,
    GalleryOption,
    JsonOption,
    ModelOption,
    OutputDirectoryOption,
    RayAddressOption,
    StepCountOption,
)
from brdemo.cli.output import print_json, print_message, print_scores, show_progress_bar
from brdemo.cli.search_output import print_search_result
from brdemo.errors import InputError
from brdemo.utils.tables import read_lines

if TYPE_CHECKING:
    from brdemo.gallery.gallery import SearchOptions

DatasetArgument = Annotated[
    Path,
    Argument(metavar="FOLDER", help="Videos with captions.csv, segments.csv or MSR-VTT, VATEX or TGIF annotations."),
]


def index_videos(
    directories: Annotated[list[Path] | None, Argument(metavar="FOLDER...")] = None,
    gallery_location: GalleryOption = None,
    model: ModelOption = None,
    index_again: Annotated[
        bool, Option("--again", help="Re-index every video if switching to --model requires it.")
    ] = False,
    restore: Annotated[
        bool, Option("--restore", help="Also re-add videos that were removed from the gallery.")
    ] = False,
    no_speech: Annotated[
        bool, Option("--no-speech", help="Do not transcribe speech. Subtitles and tags are still read.")
    ] = False,
    decoder: DecoderOption = "pyav",
    ray_address: RayAddressOption = None,
) -> None:
    """Add new and changed videos to a gallery. Without a FOLDER, only repair and refresh the gallery."""
    gallery = brdemo.Gallery(gallery_location, model or settings.get_default_retrieval_model())
    if not directories and not gallery.folder.exists():
        raise InputError("Pass a directory of videos, such as: brdemo index ~/Videos")
    reports = []
    with settings.decoding_with(decoder), show_progress_bar() as progress:
        if index_again:
            reports.append(gallery.switch_model(gallery.model, index_again=True, ray=ray_address, progress=progress))
        if directories:
            reports.append(
                gallery.index(*directories, restore=restore, speech=not no_speech, ray=ray_address, progress=progress)
            )
        elif not index_again:
            reports.append(gallery.refresh(progress, speech=not no_speech, ray=ray_address))
    for warning in dict.fromkeys(warning for report in reports for warning in report.warnings):
        print_message(f"Warning: {warning}")
    failures = dict.fromkeys(failure for report in reports for failure in report.failures)
    for failure in failures:
        print_message(f"Skipped: {failure}")
    print(reports[-1].summary())
    raise Exit(int(bool(failures)))


def search_gallery(
    queries: Annotated[list[str] | None, Argument(metavar="QUERY...", help="Put each query in quotes.")] = None,
    queries_path: Annotated[Path | None, Option("--queries", metavar="FILE", help="One query per line.")] = None,
    image_path: Annotated[Path | None, Option("--picture", metavar="FILE", help="Use this image as a query.")] = None,
    gallery_location: GalleryOption = None,
    path_filters: Annotated[
        list[str] | None, Option("--in", metavar="PATH", help="Search only this directory or video. Repeatable.")
    ] = None,
    exclusions: Annotated[
        list[str] | None, Option("--exclude", metavar="TEXT", help="Leave out the moments that show this. Repeatable.")
    ] = None,
    after: Annotated[
        str | None, Option(metavar="DATE", help="Only videos recorded on or after this ISO 8601 date.")
    ] = None,
    before: Annotated[str | None, Option(metavar="DATE", help="Only videos recorded before this date.")] = None,
    min_duration: Annotated[float | None, Option(metavar="SECONDS", help="Only videos at least this long.")] = None,
    max_duration: Annotated[float | None, Option(metavar="SECONDS", help="Only videos at most this long.")] = None,
    top_k: Annotated[int, Option(metavar="N", help="The maximum number of videos to return.")] = 10,
    keep_all: Annotated[bool, Option("--all", help="Rank and export near misses like matches.")] = False,
    clips_directory: Annotated[
        Path | None, Option("--clips", metavar="DIR", help="Export each moment as an MP4 file.")
    ] = None,
    table_paths: Annotated[
        list[Path] | None,
        Option("--table", metavar="FILE", help="List the moments in a .csv, .otio or .edl file. Repeatable."),
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Show each hit's attention, concepts and score terms.")] = False,
    mean_pooling: Annotated[
        bool, Option("--mean-pooling", help="Rank text queries by the mean of the frames, for comparison.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Search a gallery for moments that show or say a text, or resemble an image. Filters alone list the videos."""
    from brdemo.gallery import export
    from brdemo.gallery.filters import VideoFilter

    filters: dict[str, Any] = {"within": path_filters, "after": after, "before": before}
    filters |= {"min_duration": min_duration, "max_duration": max_duration}
    has_filter = VideoFilter.parse(**filters).is_active
    options = cast("SearchOptions", filters | {"exclude": exclusions, "explain": explain})
    texts = (queries or []) + (read_lines(queries_path) if queries_path else [])
    if not texts and not image_path:
        if not has_filter:
            raise InputError('Pass a query, such as: brdemo search "a dog in the snow"')
        texts = [""]
    for path in table_paths or ():
        export.validate_table_name(path)
    gallery, has_failed = brdemo.Gallery(gallery_location), False
    searches = [(text, partial(gallery.search, text, mean_pooling=mean_pooling)) for text in texts]
    searches += [(image_path.name, partial(gallery.search_picture, image_path))] if image_path else []
    selected_moments = []
    for title, run_search in searches:
        try:
            result = run_search(top_k, keep_all=keep_all, **options)
        except InputError as error:
            has_failed = True
            if as_json:
                print_json({"query": title, "error": str(error)})
            else:
                print_message(f"Error: {error}")
            continue
        if as_json:
            print_json(result.to_dict())
        else:
            print_search_result(result, gallery.folder)
        selected_moments += result.picks()
    for path in table_paths or ():
        export.write_table(selected_moments, path)
    if clips_directory:
        with show_progress_bar() as progress:
            clip_paths, failures = export.write_clips(selected_moments, clips_directory, progress)
        for failure in failures:
            print_message(f"Error: {failure}")
        print_message(f"Clips in {clips_directory}: {len(clip_paths)}.")
        has_failed = has_failed or bool(failures)
    raise Exit(int(has_failed))


def train_retrieval(
    directory: DatasetArgument,
    output_directory: OutputDirectoryOption,
    model: ModelOption = None,
    annotation_paths: AnnotationPathsOption = None,
    from_scratch: FromScratchOption = False,
    sentence_embedding: Annotated[
        Literal["backbone", "bert", "none"],
        Option("--sentence-vector", help="The sentence embedding added to the text encoder, with --from-scratch."),
    ] = "backbone",
    extra_captions_path: Annotated[
        Path | None, Option("--captions-only", metavar="FILE", help="Extra captions whose videos are unavailable.")
    ] = None,
    public_captions: Annotated[
        bool,
        Option(
            "--public-captions", help="With --from-scratch: store captions in the model, where anyone can recover them."
        ),
    ] = False,
    step_count: StepCountOption = None,
    credit: CreditOption = None,
    decoder: DecoderOption = "pyav",
) -> None:
    """Train a retrieval model on captioned clips or spans, or on labelled action segments."""
    with settings.decoding_with(decoder), show_progress_bar() as progress:
        model_directory = brdemo.train_retrieval(
            directory,
            output_directory,
            model or settings.DEFAULT_MODEL,
            segments=annotation_paths or (),
            from_scratch=from_scratch,
            sentence_vector=sentence_embedding,
            captions_only=extra_captions_path,
            public_captions=public_captions,
            steps=step_count,
            credit=credit,
            progress=progress,
        )
    print(f"Saved. Use it with --model {model_directory}")


def evaluate_retrieval(
    directory: DatasetArgument,
    model: ModelOption = None,
    annotation_paths: AnnotationPathsOption = None,
    ablation: Annotated[bool, Option("--ablation", help="Also evaluate the model without each component.")] = False,
    decoder: DecoderOption = "pyav",
    as_json: JsonOption = False,
) -> None:
    """Evaluate a retrieval model on captioned clips or spans, end to end through gallery search."""
    model = model or settings.get_default_retrieval_model() or settings.DEFAULT_MODEL
    with settings.decoding_with(decoder), show_progress_bar() as progress:
        scores = brdemo.evaluate_retrieval(
            directory, model, segments=annotation_paths or (), ablation=ablation, progress=progress
        )
    print_scores(scores, as_json)
