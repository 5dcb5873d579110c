"""The in-memory cache of the app's action recognisers."""

from brdemo.actions.recognizer import Recognizer
from brdemo.checkpoints.registry import ModelEntry
from brdemo.checkpoints.serialization import CONFIG_FILE
from brdemo.errors import ModelError
from brdemo.runtime.model_cache import ModelCache

_recognizers: ModelCache[Recognizer] = ModelCache(max_size=8)


def get_recognizer(entry: ModelEntry) -> Recognizer:
    """Return the recogniser for the current version of `entry`, loading it on a cache miss."""
    return _recognizers.get_or_load((entry.model, get_model_version(entry)), lambda: Recognizer(entry.model))


def get_model_version(entry: ModelEntry) -> int:
    """Return the config file's modification time in nanoseconds, which changes when the model is retrained."""
    try:
        return (entry.folder / CONFIG_FILE).stat().st_mtime_ns
    except FileNotFoundError:
        raise ModelError(f"The model '{entry.name}' no longer exists. Choose another.") from None
