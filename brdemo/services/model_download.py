"""Download of a model from the Hub, with a check that it loads."""

from brdemo.actions.recognizer import Recognizer
from brdemo.checkpoints.registry import ModelEntry, get_model_entry
from brdemo.errors import InputError
from brdemo.hub.download import HUB_ID_PATTERN, HUB_URL
from brdemo.retrieval.retriever import Retriever


def pull_model(model: str) -> ModelEntry:
    """Download the head `owner/name[@revision]` and its backbone, and load both to verify that they are compatible."""
    if not HUB_ID_PATTERN.fullmatch(hub_id := model.strip().removeprefix(HUB_URL)):
        raise InputError(f"'{model}' is not a Hub id of the form owner/name or owner/name@revision.")
    entry = get_model_entry(hub_id)
    predictor = Recognizer(entry.model) if entry.task == "actions" else Retriever(entry.model)
    predictor.backbone.loader.load_image_tower()
    return entry
