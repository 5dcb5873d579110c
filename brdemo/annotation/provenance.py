"""The record of a training round that is saved inside its model's directory.

The model and `teaching.json` cannot be replaced in one atomic operation. After a crash between the two, this record
identifies the model as the project's, and holds what the project had yet to save. It is never published.
"""

from pathlib import Path

from pydantic import ValidationError

from brdemo.annotation.schema import AnnotationProject, StrictModel, TrainingRound

PROVENANCE_FILE = "round.json"


class Provenance(StrictModel):
    """The project, annotations and training round that produced a model."""

    project_id: str
    model_digest: str
    annotations_digest: str
    label_ids: dict[str, int]
    round: TrainingRound

    def write(self, model_directory: Path) -> None:
        """Save this record in `model_directory`."""
        (model_directory / PROVENANCE_FILE).write_text(self.model_dump_json(), encoding="utf-8")

    def is_recorded_in(self, project: AnnotationProject) -> bool:
        """Return whether `project` already refers to this model and its training annotations."""
        return (project.model_digest, project.annotations_digest) == (self.model_digest, self.annotations_digest)

    def apply_to(self, project: AnnotationProject) -> None:
        """Make this the current model of `project`, and append its training round."""
        project.model_digest, project.annotations_digest = self.model_digest, self.annotations_digest
        project.trained_label_ids |= self.label_ids
        project.rounds.append(self.round)


def read_provenance(model_directory: Path) -> Provenance | None:
    """Return None for a model that no project trained, or whose record is unreadable."""
    try:
        return Provenance.model_validate_json((model_directory / PROVENANCE_FILE).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
