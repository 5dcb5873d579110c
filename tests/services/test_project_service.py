"""Projects and their models stay consistent across renames, imports, a full disk and a killed process."""

import errno
import shutil
from pathlib import Path
from types import SimpleNamespace

import gradio as gr
import pytest

from brdemo import settings
from brdemo.annotation.store import PROJECT_FILE
from brdemo.errors import InputError
from brdemo.services.actions_session import FormInput, InputVideo, RecognitionRequest
from brdemo.services.app_context import AppContext
from brdemo.services.preferences import load_actions_model_preference
from brdemo.services.recognizer_cache import get_model_version, get_recognizer
from brdemo.services.temp_storage import TempStorage
from brdemo.ui.annotation.editor_jobs import EditorJobs
from brdemo.ui.annotation.editor_rpc import EditorRpc
from brdemo.ui.auth.access_policy import LOCAL_LIMITS
from brdemo.ui.auth.identity import get_user
from brdemo.ui.server.media import MediaServer
from brdemo.utils.progress import no_progress
from tests.helpers import write_csv

OWNER_REQUEST = gr.Request(headers={"host": "127.0.0.1"}, cookies={}, session_hash="owner")
OWNER = get_user(OWNER_REQUEST)


@pytest.fixture
def app(tmp_path, monkeypatch, tiny_actions, colour_actions):
    """A project named `my steps` that contains the three videos, without segments."""
    monkeypatch.setenv("BRDEMO_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "gradio"))
    monkeypatch.setenv("BRDEMO_ACTIONS_MODEL", tiny_actions)
    storage = TempStorage(LOCAL_LIMITS.ttl_seconds, LOCAL_LIMITS.quota_bytes)
    context = AppContext(storage, is_public=False)
    app = SimpleNamespace(context=context, projects=context.projects, models=context.models)
    app.rpc = EditorRpc(context, MediaServer(storage))
    app.store = create_project(app, colour_actions)
    return app


def create_project(app, video_directory):
    store = app.projects.create_project(OWNER)
    for path in sorted(video_directory.glob("*.mp4")):
        store.add_video(path, path.name, copy=False)
    return store


def train_model(app):
    EditorJobs(app.context).train_actions(OWNER_REQUEST, app.store.id)
    job = app.projects.jobs.get_job(app.store.directory)
    job.function(job, no_progress)
    job.cancel()
    return app.models.get_active_model(OWNER)


@pytest.fixture
def labelled_app(app, colour_actions):
    app.rpc.import_table(OWNER_REQUEST, app.store.id, colour_actions / "segments.csv", {})
    return app


def get_done_flags(store):
    return {video.name: video.done for video in store.load().videos}


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.suffix in (".json", ".md")}


def fill_disk(monkeypatch, allowed_write_count):
    """Later writes truncate their file and raise ENOSPC."""
    write_text, remaining_writes = Path.write_text, iter(range(allowed_write_count))

    def write_until_full(path, text, **options):
        if next(remaining_writes, None) is None:
            write_text(path, "")
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_text(path, text, **options)

    monkeypatch.setattr(Path, "write_text", write_until_full)


def test_export_and_import_preserve_done_flags(labelled_app, colour_actions, tmp_path):
    app = labelled_app
    with app.store.edit_project() as project:
        _, unfinished, without_actions = project.videos
        unfinished.set_segments(unfinished.segments[:1], done=False)
        without_actions.set_segments([], done=True)
    table = tmp_path / "saved.csv"
    table.write_text(app.rpc.export_table(OWNER_REQUEST, app.store.id), encoding="utf-8", newline="")
    restored = create_project(app, colour_actions)
    app.rpc.import_table(OWNER_REQUEST, restored.id, table, {})
    assert get_done_flags(restored) == {"v0.mp4": True, "v1.mp4": False, "v2.mp4": True}
    assert [len(video.segments) for video in restored.load().videos] == [3, 1, 0]


def test_unknown_video_name_in_a_table_leaves_the_incomplete_video_unfinished(app, tmp_path):
    rows = [("v0.mp4", 0, 3, "red"), ("vO.mp4", 3, 7, "green"), ("v0.mp4", 7, 10, "blue"), ("v2.mp4", 0, 10, "red")]
    write_csv(table := tmp_path / "table.csv", ["video", "start", "end", "label"], rows)
    app.rpc.import_table(OWNER_REQUEST, app.store.id, table, {})
    assert get_done_flags(app.store) == {"v0.mp4": False, "v1.mp4": False, "v2.mp4": True}


def test_visitor_cannot_import_a_table_by_path(app, colour_actions):
    visitor = gr.Request(headers={"host": "example.test"}, cookies={}, session_hash="visitor")
    with pytest.raises(InputError, match="Only the app's owner"):
        app.rpc.import_table(visitor, app.store.id, colour_actions / "segments.csv", {})


def test_add_result_follows_a_renamed_model_and_renamed_labels(labelled_app, colour_actions):
    app, video = labelled_app, InputVideo("v0.mp4", colour_actions / "v0.mp4")
    model = train_model(app)
    request = RecognitionRequest(FormInput(), model, get_model_version(model))
    result = get_recognizer(model).recognize(video.path)
    assert [action.label for action in result.actions] == ["red", "green", "blue"]
    label_ids = app.store.load().get_label_ids()
    new_names = {label_ids["red"]: "crimson", label_ids["green"]: "blue", label_ids["blue"]: "green"}
    app.rpc.change_labels(OWNER_REQUEST, app.store.id, new_names, [], [])
    renamed_model = app.projects.rename_model(OWNER, model, "paints")

    assert app.projects.add_result(OWNER, video, request, result)["project"] == app.store.id
    project = app.store.load()
    assert [label.name for label in project.labels] == ["crimson", "blue", "green"]
    assert [project.get_label(segment.label).name for segment in project.videos[0].proposal] == [
        "crimson",
        "blue",
        "green",
    ]

    app.context.training.delete_model(OWNER, renamed_model)
    assert app.projects.add_result(OWNER, video, request, result)["project"] == app.store.id
    assert len(app.store.load().labels) == 3


def test_full_disk_rolls_back_a_rename_and_allows_a_deletion(labelled_app, monkeypatch):
    app = labelled_app
    model = train_model(app)
    expected_files = read_files(settings.get_home_directory())
    for allowed_write_count in range(3):  # The saved selection, the project and the card.
        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
            fill_disk(patch, allowed_write_count)
            app.projects.rename_model(OWNER, model, "paints")
        assert read_files(settings.get_home_directory()) == expected_files
        assert app.models.get_active_model(OWNER) == load_actions_model_preference() == model
    fill_disk(monkeypatch, 0)
    app.context.training.delete_model(OWNER, model)
    assert not model.folder.exists()
    assert app.models.get_active_model(OWNER) == load_actions_model_preference() == app.models.default_model


def test_unrecorded_training_round_is_recovered_without_retraining(labelled_app, tiny_actions):
    app, project_path = labelled_app, labelled_app.store.directory / PROJECT_FILE
    for round_count in (1, 2):
        with app.store.edit_project() as project:
            project.labels[0].name = f"red {round_count}"
        project_before_training = project_path.read_bytes()
        version = get_model_version(train_model(app))
        project_path.write_bytes(project_before_training)
        model = train_model(app)
        assert (get_model_version(model), len(app.store.load().rounds)) == (version, round_count)

    shutil.copy(Path(tiny_actions) / "model.safetensors", model.folder)
    with pytest.raises(InputError, match="already a model named"):
        train_model(app)
