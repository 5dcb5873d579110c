"""Job state transitions, cancellation, progress and the registry."""

import threading

import pytest

from brdemo.errors import InputError
from brdemo.services import jobs
from brdemo.services.jobs import CANCELLED_MESSAGE, Job, JobRegistry, ProgressReporter


def create_job(**options):
    return Job(lambda job, progress: "Finished.", None, **options)


def test_job_runs_once_on_the_calling_thread():
    def record_thread(job, progress):
        job.result.append(threading.current_thread())
        assert not job.run()
        return "Finished."

    job = Job(record_thread, [])
    assert [job.run(), job.run(), job.cancel()] == [True, False, False]
    assert (job.state, job.message, job.result) == ("done", "Finished.", [threading.current_thread()])


def test_exception_fails_the_job_with_the_formatted_message():
    job = Job(lambda job, progress: 1 / 0, None)
    job.run(format_error=lambda error: type(error).__name__)
    assert (job.state, job.message, job.is_active) == ("failed", "ZeroDivisionError", False)


def test_job_cancelled_while_queued_never_runs():
    job = create_job()
    assert job.cancel() and not job.run()
    assert job.state == "cancelled"


@pytest.mark.parametrize("source", ["cancel", "should_cancel"])
def test_cancellation_stops_at_the_next_progress_report_and_keeps_the_partial_result(source):
    def count(job, progress):
        for index in range(5):
            progress("Counting", index, 5)
            job.result.append(index)
            job.publish_result()
            if index == 1 and source == "cancel":
                job.cancel()
        return "Finished."

    job = Job(count, [])
    job.run(should_cancel=lambda: source == "should_cancel" and len(job.result) == 2)
    assert (job.state, job.message, job.result, job.revision) == ("cancelled", CANCELLED_MESSAGE, [0, 1], 3)


def test_progress_is_throttled_and_its_eta_excludes_setup(monkeypatch):
    updates = []
    reporter = ProgressReporter(lambda *update: updates.append(update), lambda: False)
    for now, done in [(10, 0), (100, 1), (100.1, 2), (108, 5)]:
        with monkeypatch.context() as patch:
            patch.setattr(jobs.time, "monotonic", lambda now=now: now)
            reporter("Encoding", done, 10)
    assert updates == [(0, "Encoding"), (0.1, "Encoding"), (0.5, "Encoding, about 10 s left")]


@pytest.mark.parametrize("is_preemptible", [False, True])
def test_registry_replaces_only_a_preemptible_job(is_preemptible):
    registry, first_job, second_job = JobRegistry(), create_job(is_preemptible=is_preemptible), create_job()
    registry.submit_job("project", first_job)
    registry.submit_job("project", second_job)
    assert registry.get_job("project") is (second_job if is_preemptible else first_job)
    assert first_job.is_active != is_preemptible


def test_busy_registry_rejects_a_different_operation():
    registry, first_job = JobRegistry(), create_job(operation="train")
    registry.submit_job("project", first_job)
    with pytest.raises(InputError, match="Another job is running"):
        registry.submit_job("project", create_job(operation="propose"))
    assert registry.get_job("project") is first_job and first_job.is_active
