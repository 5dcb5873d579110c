"""The saved selection of an action model."""

import json

import pytest

from brdemo import settings
from brdemo.checkpoints.registry import get_model_entry
from brdemo.services.preferences import load_actions_model_preference, stage_actions_model


@pytest.fixture(autouse=True)
def isolated_home(tmp_path, monkeypatch):
    monkeypatch.setenv("BRDEMO_HOME", str(tmp_path))
    monkeypatch.delenv("BRDEMO_ACTIONS_MODEL", raising=False)
    assert settings.get_default_actions_model() != "fast"


def test_selection_is_restored():
    with stage_actions_model(get_model_entry("fast")):
        pass
    assert load_actions_model_preference().name == "fast"


def test_format_1_selection_applies_until_the_default_changes(tmp_path):
    default_model = settings.get_default_actions_model()
    for saved_default, expected_name in ((default_model, "fast"), ("previous", default_model)):
        fields = {"format_version": 1, "actions_model": "fast", "instead_of": saved_default}
        (tmp_path / "choices.json").write_text(json.dumps(fields))
        assert load_actions_model_preference().name == expected_name
