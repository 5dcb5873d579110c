"""Progress callbacks, shared by the command line, the app and the library."""

from collections.abc import Callable, Iterator, Sequence

ProgressCallback = Callable[[str, float, float], None]
"""Called with (stage, done, total), where total is 0 if unknown. An exception that it raises cancels the job."""


def no_progress(stage: str, done: float, total: float) -> None:
    """Ignore a progress report."""


def track_progress[T](items: Sequence[T], stage: str, progress: ProgressCallback) -> Iterator[T]:
    """Yield `items`, and report how many have been processed."""
    for done, item in enumerate(items):
        progress(stage, done, len(items))
        yield item
    progress(stage, len(items), len(items))


def track_subtasks[T](
    items: Sequence[T], stage: str, progress: ProgressCallback
) -> Iterator[tuple[T, ProgressCallback]]:
    """Yield each item with a callback that maps the item's own progress into the progress of `stage`."""
    for index, item in enumerate(track_progress(items, stage, progress)):

        def report_subtask(_: str, done: float, total: float, index: int = index) -> None:
            progress(stage, index + (min(done / total, 1) if total else 0), len(items))

        yield item, report_subtask
