"""Registration of the endpoints, with their argument types and concurrency groups."""

from collections.abc import Callable
from typing import Any, get_args

import gradio as gr
from gradio.context import get_blocks_context

from brdemo.checkpoints.serialization import Task
from brdemo.services.app_context import AppContext
from brdemo.ui.endpoints.actions import ActionEndpoints
from brdemo.ui.endpoints.batches import BatchEndpoints
from brdemo.ui.endpoints.gallery import DEFAULT_TOP_K, GalleryEndpoints
from brdemo.ui.endpoints.models import ModelEndpoints
from brdemo.ui.server.jobs import EDIT_QUEUE, PLAYER_QUEUE, SEARCH_QUEUE, VIDEO_QUEUE


def add_endpoints(context: AppContext) -> None:
    """Register every endpoint under its method's name, in the current Blocks.

    Hidden components are used instead of `gr.api`, for which Gradio does not verify that a file is an upload.
    """
    with gr.Group(visible=False):
        file, files = gr.File(), gr.File(file_count="multiple")
        text, optional_text, flag = gr.Textbox(), gr.Textbox(""), gr.Checkbox()
        seconds, top_k = gr.Number(), gr.Number(DEFAULT_TOP_K, precision=0)
        count = gr.Number(0, precision=0)
        default_on_flag = gr.Checkbox(True)
        task, json_output, button = gr.Radio(get_args(Task), value="actions"), gr.JSON(), gr.Button()

    endpoint_names: set[str] = set()
    _fill_omitted_arguments(endpoint_names)

    def add_endpoint(
        endpoint: Callable[..., Any], inputs: list[Any], queue: dict[str, Any], output: Any = json_output
    ) -> None:
        button.click(endpoint, inputs, output, api_name=endpoint.__name__, **queue)
        endpoint_names.add(endpoint.__name__)

    actions, gallery, models = ActionEndpoints(context), GalleryEndpoints(context), ModelEndpoints(context)
    batches = BatchEndpoints(context)
    query = [optional_text] * 3  # labels, procedure and model
    add_endpoint(actions.recognize, [file, *query, optional_text, flag], VIDEO_QUEUE)
    add_endpoint(batches.recognize_many, [files, *query, optional_text, optional_text, flag, flag, count], VIDEO_QUEUE)
    add_endpoint(actions.export, [file, *query, optional_text, flag], VIDEO_QUEUE, files)
    add_endpoint(batches.report, [files, *query, optional_text, optional_text, flag, file, seconds], VIDEO_QUEUE, files)
    add_endpoint(batches.render, [files, *query, optional_text, flag], VIDEO_QUEUE, files)
    add_endpoint(batches.action_clips, [files, *query, optional_text, flag], VIDEO_QUEUE, files)
    filters = [optional_text, optional_text, optional_text, seconds, seconds]
    add_endpoint(gallery.search, [optional_text, top_k, flag, optional_text, *filters, flag, flag], SEARCH_QUEUE)
    add_endpoint(gallery.search_picture, [file, top_k, flag, optional_text, *filters], SEARCH_QUEUE)
    add_endpoint(gallery.more_like, [text, seconds, seconds, top_k, optional_text, *filters], SEARCH_QUEUE)
    add_endpoint(gallery.clip, [text, seconds, seconds], PLAYER_QUEUE, file)
    add_endpoint(
        gallery.export_moments,
        [optional_text, top_k, optional_text, optional_text, optional_text, *filters],
        VIDEO_QUEUE,
        files,
    )
    add_endpoint(gallery.add_videos, [files, default_on_flag], VIDEO_QUEUE)
    add_endpoint(gallery.index_folder, [text, flag, default_on_flag], VIDEO_QUEUE)
    add_endpoint(gallery.list_videos, [], SEARCH_QUEUE)
    add_endpoint(gallery.remove_videos, [text], EDIT_QUEUE)
    add_endpoint(actions.teach, [files, file, text, flag, *[optional_text] * 3], VIDEO_QUEUE)
    add_endpoint(models.list_models, [], SEARCH_QUEUE)
    add_endpoint(models.use_model, [text, task, flag], EDIT_QUEUE)
    add_endpoint(models.rename_model, [text, text, task], {})
    add_endpoint(models.delete_model, [text, task], {})
    add_endpoint(models.pull_model, [text], {})
    add_endpoint(models.adapt_backbone, [text], VIDEO_QUEUE)
    add_endpoint(models.publish_model, [text, text, task, flag], {})


def _fill_omitted_arguments(endpoint_names: set[str]) -> None:
    """Give omitted trailing arguments of these endpoints their defaults, as `gradio_client` does.

    A plain HTTP caller passes a list, which would otherwise be rejected once an endpoint gains an optional argument.
    """
    context = get_blocks_context()
    assert context
    blocks = context.root_block
    preprocess_data = blocks.preprocess_data

    async def preprocess_with_defaults(block_fn: Any, inputs: list[Any], *args: Any, **kwargs: Any) -> Any:
        if block_fn.api_name in endpoint_names:
            inputs = [*inputs, *(component.value for component in block_fn.inputs[len(inputs) :])]
        return await preprocess_data(block_fn, inputs, *args, **kwargs)

    blocks.preprocess_data = preprocess_with_defaults  # type: ignore[method-assign]
