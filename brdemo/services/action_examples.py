"""Selects the model for an example of the Actions tab, and caches the opening example's features."""

from brdemo.checkpoints.registry import ModelEntry
from brdemo.datasets.examples import catalog
from brdemo.datasets.labels import parse_labels
from brdemo.services.model_service import ModelService
from brdemo.services.recognizer_cache import get_recognizer
from brdemo.services.users import User


def select_example_model(models: ModelService, user: User, example: catalog.ActionExample) -> ModelEntry:
    """Return the active model if it was trained on all labels and steps of `example`, or else a zero-shot one."""
    entry = models.get_active_model(user)
    model_labels = {label.casefold() for label in get_recognizer(entry).labels}
    example_labels = {label.casefold() for label in parse_labels(f"{example.labels}\n{example.steps}")}
    return entry if example_labels and example_labels <= model_labels else models.get_zero_shot_model(user)


def cache_opening_example(models: ModelService) -> None:
    """Recognise the opening example once, so that a page that opens on it has no frame or label to encode."""
    example = catalog.get_opening_example()
    recognizer = get_recognizer(select_example_model(models, User(None, is_owner=True), example))
    recognizer.recognize(example.get_path(), example.labels, procedure=example.steps)
