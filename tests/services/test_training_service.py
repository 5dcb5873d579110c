"""Replacing, renaming and deleting trained models through the client."""

import shutil

import pytest
from gradio_client import handle_file
from gradio_client.exceptions import AppError

from tests.helpers import write_csv


@pytest.fixture
def models_directory(tiny_app, tiny_actions, owner):
    """The owner's directory of trained models, which contains `first` and `second`."""
    directory, initial_name = tiny_app.home / "models", get_active_name(owner)
    for name in ("first", "second"):
        shutil.copytree(tiny_actions, directory / name)
    yield directory
    owner.predict(initial_name, api_name="/use_model")
    shutil.rmtree(directory)


def get_active_name(client):
    entries = client.predict(api_name="/list_models")["models"]
    return next(model["name"] for model in entries if model["in_use"] and model["task"] == "actions")


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_active_model_survives_a_rename_and_resets_to_the_default_on_deletion(owner, models_directory, colour_actions):
    default, video = get_active_name(owner), handle_file(colour_actions / "v0.mp4")
    owner.predict("first", api_name="/use_model")
    assert owner.predict("first", " Théière 2 ", api_name="/rename_model")["name"] == "Théière 2"
    assert owner.predict(video, api_name="/recognize")["model"] == get_active_name(owner) == "Théière 2"
    assert owner.predict("Théière 2", api_name="/delete_model") == {"deleted": "Théière 2"}
    assert owner.predict(video, api_name="/recognize")["model"] == default
    assert list_names(models_directory) == ["second"]


def test_rejected_rename_or_deletion_changes_nothing(owner, models_directory):
    for endpoint, arguments, message in [
        ("/rename_model", ["first", "SECOND"], "already a model named"),
        ("/rename_model", ["first", "fast"], "already a model named"),
        ("/rename_model", ["first", "../first"], "up to 60 letters"),
        ("/rename_model", ["first", ""], "up to 60 letters"),
        ("/rename_model", ["fast", "mine"], "Only models that you trained"),
        ("/delete_model", ["fast"], "Only models that you trained"),
        ("/delete_model", ["first", "retrieval"], "no retrieval model named"),
        ("/delete_model", [""], "No model was given"),
    ]:
        with pytest.raises(AppError, match=message):
            owner.predict(*arguments, api_name=endpoint)
    assert list_names(models_directory) == ["first", "second"]


def test_training_replaces_a_model_only_on_request_and_on_success(owner, models_directory, colour_actions, tmp_path):
    video, table = handle_file(colour_actions / "v0.mp4"), tmp_path / "table.csv"

    def train_model(rows, **options):
        write_csv(table, ["video", "start", "end", "label"], [("v0.mp4", *row) for row in rows])
        return owner.predict([video], handle_file(table), "first", **options, api_name="/teach")

    def predict_labels():
        return [action["label"] for action in owner.predict(video, api_name="/recognize")["actions"]]

    owner.predict("first", api_name="/use_model")
    initial_labels, rows = predict_labels(), [(0, 3, "warm"), (3, 10, "cool")]
    with pytest.raises(AppError, match="already a model named"):
        train_model(rows)
    with pytest.raises(AppError, match="far past the end"):
        train_model([(0, 3000, "warm")], replace=True)
    assert predict_labels() == initial_labels
    train_model(rows, replace=True)
    assert predict_labels() == ["warm", "cool"]
    assert list_names(models_directory) == ["first", "second"]
