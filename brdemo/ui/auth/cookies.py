"""The session cookie, which identifies a browser across reloads and dropped connections."""

import secrets
from collections.abc import Mapping

import gradio as gr
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SESSION_COOKIE_NAME = "brdemo-visitor"


def get_user_id(headers: Mapping[str, str], cookies: Mapping[str, str], session_hash: str | None) -> str | None:
    """Return the key of a user's files, quota and scheduling share, or None for a request without its own session."""
    # Gradio runs every MCP client in one session, and plain HTTP calls need not name one.
    if not session_hash or headers.get("x-gradio-user") == "mcp":
        return None
    # Each page load has a new session hash, so a browser is identified by its cookie.
    return cookies.get(SESSION_COOKIE_NAME) or session_hash


def get_request_user_id(request: gr.Request) -> str | None:
    """Return `get_user_id` for a Gradio request."""
    return get_user_id(dict(request.headers), dict(request.cookies), request.session_hash)


class SessionCookieMiddleware:
    """ASGI middleware that sets the cookie on HTML responses. The cookie expires when the browser is closed."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers, request = MutableHeaders(scope=message), HTTPConnection(scope)
                if (
                    headers.get("content-type", "").startswith("text/html")
                    and SESSION_COOKIE_NAME not in request.cookies
                ):
                    headers.append("set-cookie", _create_cookie(request))
            await send(message)

        await self.app(scope, receive, send_with_cookie)


def _create_cookie(request: HTTPConnection) -> str:
    is_secure = request.headers.get("x-forwarded-proto", request.url.scheme) == "https"
    # A Space is embedded in a cross-site iframe, where browsers accept only a partitioned cookie.
    attributes = "SameSite=None; Secure; Partitioned" if is_secure else "SameSite=Lax"
    return f"{SESSION_COOKIE_NAME}={secrets.token_hex(16)}; Path=/; HttpOnly; {attributes}"
