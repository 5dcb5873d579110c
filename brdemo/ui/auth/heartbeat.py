"""The RPC handler that keeps an open page's session from expiring."""

import gradio as gr

from brdemo.services.users import SessionManager
from brdemo.ui.auth.identity import get_user


class HeartbeatRpc:
    """Called periodically by `scripts/heartbeat.js`. Gradio's `unload` is no substitute: it fires on any disconnect."""

    def __init__(self, sessions: SessionManager) -> None:
        self.sessions = sessions

    def record_heartbeat(self, request: gr.Request) -> None:
        """Reset the expiry of the sender's session."""
        self.sessions.get_session(get_user(request))
