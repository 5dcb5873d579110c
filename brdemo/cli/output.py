"""Terminal output. Results go to standard output; progress and messages go to standard error."""

import json
import logging
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from brdemo.utils.progress import ProgressCallback

BAR_FORMAT = "{desc}: {percentage:3.0f}%|{bar:25}| {elapsed} so far, {remaining} left"


def print_message(message: str) -> None:
    """Print to standard error."""
    print(message, file=sys.stderr, flush=True)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suspend_progress_bars():
            print_message(f"Note: {record.getMessage()}")


_LOG_HANDLER = _StderrHandler(logging.WARNING)


def install_log_handler() -> None:
    """Print the library's warnings about skipped or assumed input. A second call has no effect."""
    logging.getLogger("brdemo").addHandler(_LOG_HANDLER)


def print_json(value: Mapping[str, Any]) -> None:
    """Print `value` as one line of JSON."""
    print(json.dumps(value), flush=True)


def suspend_progress_bars() -> AbstractContextManager[None]:
    """Return a context in which output can be printed without corrupting a progress bar."""
    from tqdm import tqdm

    return tqdm.external_write_mode()


@contextmanager
def show_progress_bar() -> Iterator[ProgressCallback]:
    """Yield a callback that draws one bar per stage, once the stage has run for a second."""
    from tqdm import tqdm

    bar: Any = None
    current_stage, last_done, stage_start_time = "", 0.0, 0.0

    def update_bar(stage: str, done: float, total: float) -> None:
        nonlocal bar, current_stage, last_done, stage_start_time
        if stage != current_stage or done < last_done:
            if bar is not None:
                bar.close()
            bar, current_stage, stage_start_time = None, stage, time.monotonic()
        last_done = done
        if bar is None:
            # With tqdm's own delay, printing a result draws the bar early, and it is then never cleared.
            if time.monotonic() - stage_start_time < 1:
                return
            interval = 0.2 if sys.stderr.isatty() else 10
            bar_total = max(total, done) if total else None
            bar = tqdm(
                None,
                stage,
                bar_total,
                initial=done,
                bar_format=BAR_FORMAT,
                leave=False,
                mininterval=interval,
                miniters=0,
            )
        # tqdm warns when rounding takes it past its total.
        bar.total = max(total, done) + 1e-6 if total else None
        bar.update(done - bar.n)

    try:
        yield update_bar
    finally:
        if bar is not None:
            bar.close()


def print_table(rows: Mapping[str, Mapping[str, float]]) -> None:
    """Print {row name: {column name: value}} as an aligned table."""
    columns = list(next(iter(rows.values())))
    name_width = max(map(len, rows))
    print(" " * name_width, *(f"{column:>6}" for column in columns), sep="  ")
    for name, row in rows.items():
        print(f"{name:{name_width}}", *(f"{row[column]:{max(6, len(column))}.1f}" for column in columns), sep="  ")


def print_scores(scores: Mapping[str, Mapping[str, float]], as_json: bool) -> None:
    """Print {method: {metric: value}}. The first method is the model, and the others are baselines."""
    if as_json:
        model_name, *baseline_names = scores
        print_json({**scores[model_name], "baselines": {name: scores[name] for name in baseline_names}})
    else:
        print_table(scores)
