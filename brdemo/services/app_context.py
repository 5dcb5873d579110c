"""The container of the services that all tabs and endpoints share."""

import logging

from brdemo.errors import BrdemoError
from brdemo.services.action_examples import cache_opening_example
from brdemo.services.gallery_service import GalleryService
from brdemo.services.model_service import ModelService
from brdemo.services.project_service import ProjectService
from brdemo.services.temp_storage import TempStorage
from brdemo.services.training_service import TrainingService
from brdemo.services.users import SessionManager

logger = logging.getLogger("brdemo")


class AppContext:
    """One instance of each service. `is_public` says whether other machines can reach the app."""

    def __init__(self, storage: TempStorage, is_public: bool) -> None:
        self.storage = storage
        self.sessions = SessionManager(storage, is_public)
        self.galleries = GalleryService(self.sessions)
        self.models = ModelService(self.sessions, self.galleries)
        self.training = TrainingService(self.models, self.galleries)
        self.projects = ProjectService(self.sessions, self.models, self.training)

    def warm_up(self) -> None:
        """Download and load the active models. A failure is only logged, because it recurs on the page at first use."""
        try:
            self.models.warm_up()
            cache_opening_example(self.models)
            self.galleries.warm_up()
        except (BrdemoError, OSError) as error:
            logger.warning("%s", error)
