"""Persistence of the owner's selected action model across restarts."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from brdemo import settings
from brdemo.checkpoints.registry import ModelEntry, get_model_entry
from brdemo.errors import BrdemoError
from brdemo.utils.filesystem import atomic_write

logger = logging.getLogger("brdemo")


class Preferences(BaseModel):
    """The contents of `choices.json`."""

    format_version: Literal[1, 2] = 2
    actions_model: str
    default_model: str = Field(validation_alias=AliasChoices("default_model", "instead_of"))
    """The default at the time of selection (`instead_of` in format 1). Changing the default overrides the selection."""


def load_actions_model_preference() -> ModelEntry:
    """Return the saved selection, or the default model if there is none, it is invalid, or the default has changed."""
    default_model = settings.get_default_actions_model()
    try:
        preferences = Preferences.model_validate_json(_get_preferences_path().read_bytes())
        if preferences.default_model == default_model:
            return get_model_entry(preferences.actions_model)
    except FileNotFoundError:
        pass
    except (BrdemoError, OSError, ValidationError) as error:
        logger.warning(
            "Cannot load the model selected in %s, so using '%s'. %s", _get_preferences_path(), default_model, error
        )
    return get_model_entry(default_model)


@contextmanager
def stage_actions_model(entry: ModelEntry) -> Iterator[None]:
    """Write the selection to a temporary file, which replaces the saved one if the block succeeds."""
    preferences = Preferences(actions_model=entry.model, default_model=settings.get_default_actions_model())
    with atomic_write(_get_preferences_path()) as temp_path:
        temp_path.write_text(preferences.model_dump_json(indent=1), encoding="utf-8")
        yield


def clear_actions_model() -> None:
    """Delete the saved selection."""
    _get_preferences_path().unlink(missing_ok=True)


def _get_preferences_path() -> Path:
    return settings.get_home_directory() / "choices.json"
