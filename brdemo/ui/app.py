"""The web app's entry point. Gradio is imported late, because it reads its environment variables on import."""

import os
import threading

from brdemo import settings
from brdemo.errors import BrdemoError
from brdemo.runtime.process import configure_process
from brdemo.services.temp_storage import TempStorage
from brdemo.ui.auth import access_policy
from brdemo.ui.server.shutdown import shut_down_gracefully


def launch() -> None:
    """Run the app until it is interrupted. An expected startup error exits with its message and no traceback."""
    try:
        with shut_down_gracefully():
            _run_app()
    except (BrdemoError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None


def _run_app() -> None:
    configure_process()
    is_public, credentials = access_policy.is_public_app(), access_policy.read_credentials()
    limits = access_policy.PUBLIC_LIMITS if is_public else access_policy.LOCAL_LIMITS
    storage = TempStorage(limits.ttl_seconds, limits.quota_bytes, limits.user_quota_bytes)
    storage.redirect_temp_files()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if is_public:  # Embeddings of visitors' videos and queries must expire too.
        settings.set_embedding_cache_directory(storage.directory / "vectors")
    zero_gpu = None
    if settings.get_env_flag("SPACES_ZERO_GPU"):
        from brdemo.ui.server.zerogpu import ZeroGpu

        zero_gpu = ZeroGpu()

    from brdemo.datasets.examples import gmdcsa24
    from brdemo.services.app_context import AppContext
    from brdemo.ui.page import build_page, serve_page
    from brdemo.ui.server.media import MediaServer

    context, media = AppContext(storage, is_public), MediaServer(storage)
    if zero_gpu:
        zero_gpu.preload_models(context)
    page = build_page(context, media)
    storage.pin_served_files()
    serve_page(page, storage, media, limits, credentials)
    for background_task in (context.warm_up, gmdcsa24.download_videos, context.sessions.run_cleanup_loop):
        threading.Thread(target=background_task, daemon=True).start()
    page.block_thread()
