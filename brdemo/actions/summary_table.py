"""The summary CSV of a batch: the count and total duration of each label in each video."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from brdemo.actions.results import Recognition
from brdemo.errors import VideoError
from brdemo.utils.tables import dedupe_casefolded, format_csv

COLUMNS = ("label", "count", "seconds")
PROCEDURE_COLUMNS = ("status", "verdict")
ERROR_COLUMN = "error"

Outcome = Recognition | VideoError


def summary_csv(
    results: Iterable[Outcome | tuple[str, Outcome]] | Mapping[str, Outcome],
    labels: Iterable[str] = (),
    *,
    has_procedure: bool = False,
) -> str:
    """Return the CSV table of `results`: recognitions and errors, alone or by video name as `recognize_all` yields.

    A recognition has a row for each step, each of `labels` and each label detected in any video, including zeros.
    A `region` column is added if any recognition has one.
    An error has one row, with only `video` and `error`. `has_procedure` keeps `status` and `verdict` if all failed.
    """
    items = results.items() if isinstance(results, Mapping) else results
    outcomes = [item if isinstance(item, tuple) else (item.video, item) for item in items]
    recognitions = [outcome for _, outcome in outcomes if isinstance(outcome, Recognition)]
    steps = [step.label for result in recognitions if result.procedure for step in result.procedure.steps]
    detected_labels = [action.label for result in recognitions for action in result.actions]
    # The empty label gives each video a row even if nothing was detected.
    all_labels = list(dedupe_casefolded([*steps, *labels, *detected_labels]).values()) or [""]
    region_columns = ["region"] if any(result.region for result in recognitions) else []
    header = ("video", *region_columns, *COLUMNS, *(PROCEDURE_COLUMNS if steps or has_procedure else ()), ERROR_COLUMN)
    rows = ({"video": name, **row} for name, outcome in outcomes for row in _build_rows(outcome, all_labels))
    return format_csv(header, ([row.get(column, "") for column in header] for row in rows))


def _build_rows(outcome: Outcome, labels: Sequence[str]) -> Iterator[dict[str, object]]:
    if not isinstance(outcome, Recognition):
        yield {ERROR_COLUMN: str(outcome)}
        return
    durations, statuses = defaultdict(list), defaultdict(list)
    for action in outcome.actions:
        durations[action.label.casefold()].append(action.end - action.start)
    for step in outcome.procedure.steps if outcome.procedure else ():
        statuses[step.label.casefold()].append(step.format_status() if step.is_excused else step.status)
    verdict = outcome.procedure.verdict if outcome.procedure else ""
    for label in labels:
        seconds, status = durations[label.casefold()], statuses[label.casefold()]
        yield {
            "region": outcome.region or "",
            "label": label,
            "count": len(seconds),
            "seconds": round(float(sum(seconds)), 2),
            # A label that is several steps of the procedure lists all their statuses, unless those are equal.
            "status": status[0] if len(set(status)) == 1 else "; ".join(status),
            "verdict": verdict,
        }
