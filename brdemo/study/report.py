"""Writes a study's report: one self-contained HTML file, its tables as CSV and its main figures as SVG."""

import base64
import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import jinja2

from brdemo.study import statistics
from brdemo.study.figures import FIGURE_NAMES, StudyFigures, draw_figures, list_ethogram_rows
from brdemo.study.fonts import subset_fonts
from brdemo.study.groups import GroupSource, load_groups
from brdemo.study.palette import OTHER_COLOR, assign_colors
from brdemo.study.plots import COHORT_COLORS, MAX_DOTS
from brdemo.study.study import MEASURES, Outcomes, Study, build_study
from brdemo.study.tables import format_tables
from brdemo.utils.filesystem import atomic_write
from brdemo.utils.progress import ProgressCallback, no_progress
from brdemo.utils.tables import format_seconds

REPORT_FILE = "report.html"
# A table with more time bins is left to time_bins.csv.
MAX_DISPLAYED_BINS = 24

logger = logging.getLogger("brdemo")


def write_report(
    results: Outcomes,
    directory: str | Path,
    labels: Iterable[str] = (),
    *,
    groups: GroupSource | None = None,
    bin_seconds: float | None = None,
    progress: ProgressCallback = no_progress,
) -> list[Path]:
    """Write the report on `results` into `directory`, replacing an earlier one. Return the paths, the HTML first.

    `results` are recognitions and errors, alone or by video name as `recognize_all` yields them. `labels` get a row
    even if they never occur. `groups` is the path of a table with the columns `video` and `group`, or a mapping from
    video names to groups. `bin_seconds` is the width of the time bins, by default chosen from the longest recording.
    """
    group_table = load_groups(groups) if groups else None
    statistics.validate_bin_seconds(bin_seconds)
    study = build_study(results, labels, group_table, bin_seconds)
    for note in study.notes:
        logger.warning(note)
    colors = assign_colors(study.labels, study.pooled.budget)
    figures = draw_figures(study, colors, progress)
    texts = {REPORT_FILE: _render_html(study, colors, figures), **format_tables(study)}
    contents = {name: text.encode(errors="replace") for name, text in texts.items()}
    contents |= {f"{name}.svg": svg for name, svg in figures.main.items()}
    output_directory = Path(directory).expanduser()
    with ExitStack() as atomic_writes:  # No file gets its final name until all are written.
        for name, content in contents.items():
            atomic_writes.enter_context(atomic_write(output_directory / name)).write_bytes(content)
    for name in set(FIGURE_NAMES) - figures.main.keys():
        (output_directory / f"{name}.svg").unlink(missing_ok=True)
    return [output_directory / name for name in contents]


def _render_html(study: Study, colors: Mapping[str, str], figures: StudyFigures) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("brdemo.study", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": _format_number,
        "clock": lambda seconds: format_seconds(seconds).removesuffix(".0"),
        "mean_and_deviation": _format_mean_and_deviation,
        "base64": lambda content: base64.b64encode(content).decode(),
    }
    results = study.pooled.results
    return environment.get_template(REPORT_FILE).render(
        study=study,
        figures=figures,
        rows=list_ethogram_rows(study),
        fonts=subset_fonts([*study.labels, *study.list_names()]),
        colors=colors,
        other_color=OTHER_COLOR,
        statistics=statistics,
        absent=statistics.LabelStatistics(),
        measures=MEASURES,
        models=list(dict.fromkeys(result.model for result in results if result.model)),
        verdicts=Counter(result.procedure.verdict for result in results if result.procedure),
        doubtful_seconds=sum(map(statistics.compute_doubtful_seconds, results)),
        has_bar_comparison=len(study.cohorts) <= len(COHORT_COLORS),
        max_dots=MAX_DOTS,
        max_displayed_bins=MAX_DISPLAYED_BINS,
    )


def _format_number(value: float | None, decimals: int = 1) -> str:
    return "\N{EN DASH}" if value is None else f"{value:,.{decimals}f}"


def _format_mean_and_deviation(values: Sequence[float]) -> str:
    mean, deviation = statistics.compute_mean_and_deviation(values)
    return _format_number(mean) + ("" if deviation is None else f" \N{PLUS-MINUS SIGN} {_format_number(deviation)}")
