"""The page's layout, and the configuration of Gradio's server."""

import functools
from pathlib import Path

import gradio as gr
from gradio import processing_utils
from starlette.middleware import Middleware

from brdemo import settings
from brdemo.actions.explanation.results import PAPER_URL
from brdemo.datasets.examples import catalog
from brdemo.runtime.devices import describe_device, get_device
from brdemo.services.app_context import AppContext
from brdemo.services.temp_storage import TempStorage
from brdemo.ui.actions.tab import OPENING_EXAMPLE_JS, ActionsTab
from brdemo.ui.annotation.tab import TeachTab
from brdemo.ui.auth import access_policy
from brdemo.ui.auth.cookies import SessionCookieMiddleware
from brdemo.ui.auth.heartbeat import HeartbeatRpc
from brdemo.ui.endpoints.routes import add_endpoints
from brdemo.ui.js_components import create_js_component, create_scripts_route
from brdemo.ui.markup import render_link
from brdemo.ui.models.tab import ModelsTab
from brdemo.ui.search.gallery_panel import GalleryPanel
from brdemo.ui.search.tab import SearchTab
from brdemo.ui.server.cancellation import CancellationMiddleware
from brdemo.ui.server.jobs import NO_PROGRESS_OPTIONS
from brdemo.ui.server.media import MediaServer
from brdemo.ui.server.scheduling import FairScheduler
from brdemo.ui.server.uploads import UploadQuotaMiddleware, enforce_api_upload_quota

# System fonts, so that the page makes no third-party requests.
THEME = gr.themes.Default(primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["monospace"]).set(
    body_text_color_subdued="*neutral_500"
)
HEADING = (
    f"<h1>brdemo</h1><p>Name the actions in a video, in order, with {render_link(PAPER_URL, 'Bridge-Prompt')}. "
    f"Find a moment with a sentence, with {render_link('https://arxiv.org/abs/2201.09168', 'RIVRL')}.</p>"
)


def build_page(context: AppContext, media: MediaServer) -> gr.Blocks:
    """Create the tabs and endpoints, and configure the queue."""
    heartbeat = HeartbeatRpc(context.sessions)
    with gr.Blocks(title="brdemo", analytics_enabled=False) as page:
        add_endpoints(context)  # First, or a handler of the same name would take an endpoint's name.
        create_js_component("heartbeat", handlers=[heartbeat.record_heartbeat], value=HEADING, elem_id="heading")
        with gr.Tabs() as tabs:
            with gr.Tab("Actions", id="actions") as actions_tab:
                actions = ActionsTab(context)
            with gr.Tab("Search", id="search") as search_tab:
                search = SearchTab(context, media)
                GalleryPanel(context, search)
            with gr.Tab("Teach", id="teach"):
                annotation = TeachTab(context, media)
            with gr.Tab("Models", id="models") as models_tab:
                ModelsTab(context, models_tab)
        gr.Markdown(f"<small>Running on {describe_device(get_device())}. {catalog.CREDIT}</small>", elem_id="credit")
        search.connect_actions_tab(actions, tabs)
        annotation.connect_actions_tab(actions, tabs)
        actions.bind_refresh([page.load, actions_tab.select])
        page.load(None, js=OPENING_EXAMPLE_JS, **NO_PROGRESS_OPTIONS)
        search.bind_refresh(page.load)
        search.bind_example_refresh(search_tab.select)
    # With `api_open`, a call could bypass the queue and its size limit.
    page.queue(max_size=access_policy.MAX_QUEUE_SIZE, api_open=False)
    FairScheduler(page._queue, access_policy.MAX_QUEUE_PER_USER).install()
    enforce_api_upload_quota(page, context.storage)
    return page


def serve_page(
    page: gr.Blocks,
    storage: TempStorage,
    media: MediaServer,
    limits: access_policy.Limits,
    credentials: list[tuple[str, str]] | None,
) -> None:
    """Start the HTTP server without blocking. With `credentials`, it requires a login."""
    # `max_file_size` does not apply to files given by URL, and Gradio has no setting for those.
    processing_utils.async_ssrf_protected_get = functools.partial(
        processing_utils.async_ssrf_protected_get, max_bytes=access_policy.MAX_URL_FILE_BYTES
    )
    page.launch(
        theme=THEME,
        css_paths=sorted(Path(__file__).parent.glob("*.css")),
        max_file_size=limits.upload_bytes,
        auth=credentials,
        footer_links=["api", "settings"],
        mcp_server=settings.get_env_flag("GRADIO_MCP_SERVER", default=True),
        app_kwargs={
            "middleware": [
                Middleware(CancellationMiddleware),
                Middleware(SessionCookieMiddleware),
                Middleware(UploadQuotaMiddleware, storage),
            ],
            "routes": [create_scripts_route(), media.create_route()],
        },
        # Spaces enable server-side rendering. Node then serves the page, without the session cookie.
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        prevent_thread_lock=True,
    )
