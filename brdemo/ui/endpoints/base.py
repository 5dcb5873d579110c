"""The base class and argument validation of the endpoints."""

from typing import Any

from brdemo.errors import InputError
from brdemo.services.app_context import AppContext

JsonResponse = dict[str, Any]


class Endpoints:
    """A group of endpoints. Clients may send None for any argument, whatever its annotation."""

    def __init__(self, context: AppContext) -> None:
        self.context = context


def require_argument[Value](value: Value | None, description: str) -> Value:
    """Return `value`, or raise an InputError that names `description` if it is empty."""
    if not value:
        raise InputError(f"No {description} was given.")
    return value
