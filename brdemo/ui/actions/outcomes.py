"""The outcomes of the page's job, as the summary table and the report take them."""

from brdemo.actions.batch import CANCELLED_MESSAGE
from brdemo.actions.results import Recognition
from brdemo.actions.summary_table import summary_csv
from brdemo.errors import VideoError
from brdemo.services.actions_session import BatchResult, InputVideo
from brdemo.services.jobs import Job
from brdemo.ui.server.jobs import redact_server_paths

NOT_PROCESSED_MESSAGE = "Not processed yet."


def list_outcomes(job: Job[BatchResult]) -> list[tuple[str, Recognition | VideoError]]:
    """Return each name of `job` with its results, and with one error if it failed or was not processed."""
    batch, recognitions = job.result, job.result.get_recognitions()
    skip_reason = CANCELLED_MESSAGE if job.state == "cancelled" else NOT_PROCESSED_MESSAGE
    outcomes: dict[InputVideo, tuple[str, Recognition | VideoError]] = {}
    for video in batch.videos:
        if video in recognitions:
            outcomes[video] = video.name, recognitions[video]
        else:
            error = VideoError(redact_server_paths(str(batch.outcomes.get(video, skip_reason))))
            outcomes.setdefault(video.recording, (video.name, error))
    return list(outcomes.values())


def format_summary_csv(job: Job[BatchResult]) -> str:
    """Return the CSV table of `list_outcomes(job)`."""
    has_procedure = bool(job.result.request.form_input.steps.strip())
    return summary_csv(list_outcomes(job), job.result.model_info.table_labels, has_procedure=has_procedure)
