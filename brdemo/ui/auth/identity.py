"""Conversion of a Gradio request to the `User` that services take."""

import gradio as gr

from brdemo.services.users import User
from brdemo.ui.auth.access_policy import is_local_request, is_public_app
from brdemo.ui.auth.cookies import get_request_user_id


def get_user(request: gr.Request) -> User:
    """Return the sender of `request`, who is the owner only if the request is local and the app is not public."""
    is_owner = not is_public_app() and is_local_request(dict(request.headers))
    return User(get_request_user_id(request), is_owner, page_id=request.session_hash or "")
