"""Per-user access to the app's galleries."""

import functools
import threading
from pathlib import Path

from brdemo import settings
from brdemo.datasets.examples import catalog
from brdemo.gallery.gallery import Gallery
from brdemo.gallery.results import IndexReport
from brdemo.retrieval.retriever import get_shared_retriever
from brdemo.segments import LabelledVideos
from brdemo.services.path_input import parse_directory
from brdemo.services.users import SessionManager, User
from brdemo.training.retrieval.train import train_retrieval
from brdemo.utils.progress import ProgressCallback, no_progress

# A source is the display name of a searchable gallery.
USER_SOURCE, HOSTED_SOURCE, SAMPLES_SOURCE = "Your videos", "This app's videos", "Samples"


class GalleryService:
    """The app's configured `gallery`, each visitor's gallery and the samples. Visitors write only to their own."""

    def __init__(self, sessions: SessionManager) -> None:
        self.sessions = sessions
        self.gallery = Gallery(model=settings.get_default_retrieval_model())
        self._sample_lock = threading.Lock()
        self._sample_gallery: Gallery | None = None
        self._sample_paths: list[Path] = []

    def get_user_gallery(self, user: User, persistent: bool = False) -> Gallery:
        """Return the gallery that `user` may modify. With `persistent`, a stateless visitor gets InputError."""
        if user.is_owner:
            return self._local_gallery if self.gallery.is_from_hub else self.gallery
        session = self.sessions.get_session(user, persistent)
        session.gallery = session.gallery or Gallery(session.private_directory / "gallery", self.gallery.model)
        return session.gallery

    @functools.cached_property
    def _local_gallery(self) -> Gallery:
        """The owner's writable gallery when the configured one is a read-only download from the Hub."""
        return Gallery(settings.get_home_directory() / "gallery")

    def get_sample_gallery(self, progress: ProgressCallback = no_progress) -> Gallery:
        """Return the gallery of example videos, indexing it on first use and again after a download."""
        with self._sample_lock:
            paths = catalog.list_gallery_videos()
            if self._sample_gallery is None or paths != self._sample_paths:
                retriever = get_shared_retriever(self.gallery.model)
                directory = settings.get_cache_directory("example-galleries") / retriever.digest
                gallery = Gallery(directory, retriever.name)
                gallery.index(*paths, speech=False, progress=progress)
                current_paths = {path.resolve() for path in paths}
                if stale_ids := [file.id for file in gallery.videos() if file.path not in current_paths]:
                    gallery.remove(*stale_ids)
                self._sample_gallery, self._sample_paths = gallery, paths
            return self._sample_gallery

    def get_gallery(self, user: User, source: str, progress: ProgressCallback = no_progress) -> Gallery:
        """Return the gallery that `source` names for `user`."""
        if source == SAMPLES_SOURCE:
            return self.get_sample_gallery(progress)
        return self.get_user_gallery(user) if source == USER_SOURCE else self.gallery

    def list_sources(self, user: User) -> list[str]:
        """Return the sources that `user` may search."""
        if self.get_user_gallery(user) is self.gallery or self.gallery.is_empty():
            return [USER_SOURCE, SAMPLES_SOURCE]
        return [USER_SOURCE, HOSTED_SOURCE, SAMPLES_SOURCE]

    def get_default_source(self, user: User) -> str:
        """Return the first source of `list_sources` that is not empty."""
        if not self.get_user_gallery(user).is_empty():
            return USER_SOURCE
        return HOSTED_SOURCE if HOSTED_SOURCE in self.list_sources(user) else SAMPLES_SOURCE

    def index_directory(
        self, user: User, directory: str, progress: ProgressCallback, restore: bool = False, speech: bool = True
    ) -> IndexReport:
        """Index a server-side directory into the owner's gallery. `restore` also adds videos that were removed."""
        user.require_owner("index a folder of the server")
        gallery = self.get_user_gallery(user)
        return gallery.index(parse_directory(directory), restore=restore, speech=speech, progress=progress)

    def count_videos_to_reindex(self, user: User, model: str) -> int:
        """Return how many videos must be encoded again before the gallery can use `model`."""
        user.require_owner("switch the search model")
        return self.gallery.count_videos_to_reindex(model)

    def switch_model(self, user: User, model: str, progress: ProgressCallback, reindex: bool = False) -> IndexReport:
        """Switch the gallery to `model`, and save the choice in it. The old model serves searches in the meantime."""
        user.require_owner("switch the search model")
        report = self.gallery.switch_model(model, index_again=reindex, progress=progress)
        with self._sample_lock:
            self._sample_gallery = None
        return report

    def train_model(
        self, user: User, dataset: LabelledVideos, output_directory: Path, progress: ProgressCallback
    ) -> str:
        """Train a retrieval model, switch the user's gallery to it, and return a status message."""
        gallery = self.get_user_gallery(user, persistent=True)
        model_directory = train_retrieval(dataset, output_directory, gallery.model, progress=progress)
        gallery.switch_model(str(model_directory), progress=progress)
        return f"Search in {USER_SOURCE} now finds these steps by their labels, with the model {output_directory.name}."

    def warm_up(self) -> None:
        """Run one query on the default source, then reindex an outdated gallery with the model recorded in it."""
        default_gallery = self.get_sample_gallery() if self.gallery.is_empty() else self.gallery
        default_gallery.search(catalog.list_example_queries()[0])
        stored_gallery = Gallery(self.gallery.folder)
        if stored_gallery.is_outdated():
            stored_gallery.refresh(speech=False)
