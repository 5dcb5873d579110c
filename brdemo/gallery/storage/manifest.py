"""gallery.json: a gallery's format version, and the model that computed its embeddings.

Format 2 adds sources.json, and frame times and the encoding version to each span. Format 3 adds recording dates and the
transcript tables. Earlier formats are readable, and are migrated by the next indexing run.
"""

import json
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from brdemo.checkpoints.serialization import BackboneId
from brdemo.errors import GalleryError
from brdemo.utils.filesystem import atomic_write

FORMAT_VERSION = 3
FRAME_TIMES_FORMAT_VERSION, SPEECH_FORMAT_VERSION = 2, 3
FILE_NAME = "gallery.json"
TABLES_DIRECTORY = "tables"
BUNDLED_MODEL = "./model"
"""The value of `Manifest.model` for a head that is stored in this subdirectory of the gallery."""


class Manifest(BaseModel):
    """The contents of gallery.json."""

    model_config = ConfigDict(populate_by_name=True)

    format_version: int = FORMAT_VERSION
    model: str
    head_digest: str = Field(pattern="^[0-9a-f]+$")
    """`Retriever.digest` of the head that wrote the span table."""
    backbone: BackboneId
    repair_count: int = Field(default=0, validation_alias="mended", serialization_alias="mended")
    """Number of tables recreated so far. A change makes other processes reopen the tables."""
    deferred: tuple[str, ...] = ()
    """Content hashes of the videos that could not be read when the backbone changed, and still await encoding."""


def read_manifest(directory: Path) -> Manifest | None:
    """Return the manifest, or its backup in the tables directory, or None if neither is readable."""
    return _read_manifest_file(directory / FILE_NAME) or _read_manifest_file(directory / TABLES_DIRECTORY / FILE_NAME)


def is_manifest_consistent(directory: Path) -> bool:
    """Return whether the manifest equals its backup."""
    return _read_manifest_file(directory / FILE_NAME) == _read_manifest_file(directory / TABLES_DIRECTORY / FILE_NAME)


def write_manifest(directory: Path, manifest: Manifest) -> None:
    """Write `manifest` and its backup, each atomically."""
    for path in (directory / FILE_NAME, directory / TABLES_DIRECTORY / FILE_NAME):
        with atomic_write(path) as temp_path:
            temp_path.write_text(manifest.model_dump_json(indent=1, by_alias=True) + "\n", encoding="utf-8")


def _read_manifest_file(path: Path) -> Manifest | None:
    try:
        fields = json.loads(path.read_bytes())
        if fields["format_version"] > FORMAT_VERSION:
            raise GalleryError("This gallery was made by a newer brdemo. Upgrade brdemo to open it.")
        return Manifest.model_validate(fields)
    except NotADirectoryError as error:
        raise GalleryError(f"A gallery must be a directory, but {path.parent.name} is a file.") from error
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
