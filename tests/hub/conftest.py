import pytest


@pytest.fixture
def no_retry_delay(monkeypatch):
    """Skip huggingface_hub's backoff between retries."""
    monkeypatch.setattr("time.sleep", lambda seconds: None)
