"""The inputs of the Search tab, and their translation to the arguments of a search."""

import csv
from typing import Any

from pydantic import BaseModel

from brdemo.gallery.gallery import Gallery, SearchOptions
from brdemo.gallery.results import SearchResult
from brdemo.services.path_input import parse_path_filters
from brdemo.services.users import User
from brdemo.utils.tables import require_seconds, validate_text

PATH_SEPARATOR = ";"
DEFAULT_TOP_K = 12


class SearchForm(BaseModel):
    """The values of the tab's inputs, in the order in which an event passes them."""

    query: str = ""
    source: str | None = None
    within: str = ""
    exclude: str = ""
    after: str = ""
    before: str = ""
    min_duration: str = ""
    max_duration: str = ""
    top_k: int = DEFAULT_TOP_K
    mean_pooling: bool = False

    @classmethod
    def from_values(cls, values: tuple[Any, ...]) -> "SearchForm":
        """Build the form from one value for each field. Gradio gives None for an untouched input."""
        return cls(**{name: value for name, value in zip(cls.model_fields, values, strict=True) if value is not None})

    def get_options(self, user: User) -> SearchOptions:
        """Return the filters and exclusions. Raises `InputError` for a path that `user` may not name."""
        within = " ".join(self.within.splitlines())
        validate_text(within, "path filter")
        paths = next(csv.reader([within], delimiter=PATH_SEPARATOR, skipinitialspace=True))
        return SearchOptions(
            within=parse_path_filters(user, paths),
            exclude=self.exclude.replace(";", ",").split(","),
            after=self.after,
            before=self.before,
            min_duration=_parse_duration(self.min_duration),
            max_duration=_parse_duration(self.max_duration),
        )

    def search_text(self, gallery: Gallery, options: SearchOptions) -> SearchResult:
        """Search `gallery` for `query`."""
        return gallery.search(self.query, self.top_k, mean_pooling=self.mean_pooling, **options)

    def describe_scope(self) -> str:
        """Return the source and the active filters, some of which are in a collapsed section."""
        parts = [
            self.source,
            self.within.strip(),
            self.after.strip() and f"from {self.after.strip()}",
            self.before.strip() and f"before {self.before.strip()}",
            self.min_duration.strip() and f"at least {_parse_duration(self.min_duration):g} s",
            self.max_duration.strip() and f"at most {_parse_duration(self.max_duration):g} s",
        ]
        return ", ".join(filter(None, parts))


def _parse_duration(text: str) -> float | None:
    return require_seconds(text.strip(), "length", None) if text.strip() else None


def quote_path(path: str) -> str:
    """Return `path` as one entry of `SearchForm.within`."""
    return '"{}"'.format(path.replace('"', '""')) if PATH_SEPARATOR in path else path
