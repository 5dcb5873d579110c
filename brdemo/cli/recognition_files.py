"""The files that the `recognize` command writes. Imports are late, so that `--help` starts quickly."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import brdemo
from brdemo.cli.output import print_message, show_progress_bar, suspend_progress_bars
from brdemo.errors import InputError, VideoError
from brdemo.regions import Region
from brdemo.utils.filesystem import atomic_write
from brdemo.utils.progress import ProgressCallback, track_subtasks

if TYPE_CHECKING:
    from brdemo.study.groups import GroupTable

type NamedOutcomes = Sequence[tuple[str, "brdemo.Recognition | VideoError"]]


@dataclass
class OutputFiles:
    """The output options of one run. A path that is None is not written."""

    table_path: Path | None
    export_directory: Path | None
    formats: list[str] | None
    spoken_chapters: bool
    report_directory: Path | None
    groups_path: Path | None
    bin_seconds: float | None
    render_directory: Path | None
    clips_directory: Path | None
    _groups: "GroupTable | None" = None

    def prepare(self, input_paths: Sequence[Path]) -> None:
        """Validate the options and create their directories before inference, which may take hours."""
        from brdemo.actions.export import parse_formats

        if self.formats and not self.export_directory:
            raise InputError("--format chooses what --export writes. Add --export DIR.")
        has_chapters = "chapters" in parse_formats(self.formats) and self.export_directory
        if self.spoken_chapters and not has_chapters:
            raise InputError("--spoken-chapters titles an exported chapter list. Add --export DIR --format chapters.")
        if (table := self.table_path) and (table.is_dir() or table.suffix.lower() in (".xlsx", ".xls")):
            raise InputError(f"--table writes a CSV file, which {table} is not. Give a name such as totals.csv.")
        if self.report_directory:
            from brdemo.study.groups import find_groups, read_groups
            from brdemo.study.statistics import validate_bin_seconds

            validate_bin_seconds(self.bin_seconds)
            self._groups = read_groups(self.groups_path) if self.groups_path else find_groups(input_paths)
        elif self.groups_path or self.bin_seconds is not None:
            raise InputError("--groups and --bin-seconds are options of the report. Add --report DIR.")
        directories = self.export_directory, self.report_directory, self.render_directory, self.clips_directory
        for directory in filter(None, (*directories, table and table.parent)):
            if directory.exists() and not directory.is_dir():
                raise InputError(f"{directory} is a file, and a directory is needed there.")
            directory.mkdir(parents=True, exist_ok=True)

    def export_result(self, result: "brdemo.Recognition") -> bool:
        """Write the exports of `result`. On failure, print the error and return False."""
        try:
            if self.export_directory:
                brdemo.write_exports(result, self.export_directory, self.formats)
        except OSError as error:
            print_message(f"Error: {result.display_name} could not be exported: {error.strerror}.")
            return False
        return True

    def write_summaries(self, outcomes: NamedOutcomes, labels: Sequence[str], has_procedure: bool) -> None:
        """Write the table and the report. `outcomes` has an error for each video that was not read."""
        names = {name for name, _ in outcomes}
        failed_names = {name for name, outcome in outcomes if isinstance(outcome, VideoError)}
        coverage = f"has results for {len(names - failed_names):,} of {len(names):,} videos."
        if self.table_path:
            _write_table(self.table_path, brdemo.summary_csv(outcomes, labels, has_procedure=has_procedure))
            print_message(f"{self.table_path} {coverage}")
        if self.report_directory:
            from brdemo.study.report import write_report

            with show_progress_bar() as progress:
                report_path, *_ = write_report(
                    outcomes,
                    self.report_directory,
                    labels,
                    groups=self._groups,
                    bin_seconds=self.bin_seconds,
                    progress=progress,
                )
            print_message(f"{report_path} {coverage}")

    def write_videos(
        self, results: Sequence["brdemo.Recognition"], regions: Sequence[Region], labels: Sequence[str]
    ) -> bool:
        """Write the annotated videos and the clips. Print each failure, and return whether there was none."""
        if not (self.render_directory or self.clips_directory):
            return True
        has_failed = False
        with show_progress_bar() as progress:
            for result, subprogress in track_subtasks(results, "Writing videos", progress):
                try:
                    failures = self._write_result_videos(result, regions, labels, subprogress)
                except VideoError as error:
                    failures = [str(error)]
                with suspend_progress_bars():
                    for failure in failures:
                        has_failed = True
                        print_message(f"Error: {failure}")
        return not has_failed

    def _write_result_videos(
        self, result: "brdemo.Recognition", regions: Sequence[Region], labels: Sequence[str], progress: ProgressCallback
    ) -> list[str]:
        from brdemo.study.annotated_video import write_annotated_video
        from brdemo.study.clips import write_action_clips

        if self.render_directory:
            path = write_annotated_video(
                result, result.recording, self.render_directory, regions=regions, labels=labels, progress=progress
            )
            with suspend_progress_bars():
                print_message(f"Wrote {path}.")
        if not self.clips_directory:
            return []
        paths, failures = write_action_clips(
            result, result.recording, self.clips_directory, regions=regions, progress=progress
        )
        with suspend_progress_bars():
            print_message(f"Clips of {result.display_name} in {self.clips_directory}: {len(paths):,}.")
        return failures


def _write_table(table_path: Path, text: str) -> None:
    if table_path.exists() and not table_path.is_file():  # A pipe, such as /dev/stdout.
        table_path.write_text(text, encoding="utf-8")
        return
    with atomic_write(table_path.resolve()) as temp_path:
        temp_path.write_text(text, encoding="utf-8")
