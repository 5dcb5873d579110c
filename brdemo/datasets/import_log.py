"""The messages of an annotation import."""

from dataclasses import dataclass, field


@dataclass
class ImportLog:
    """Notes and errors for the user, in the order in which they were found."""

    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Messages about rows that were skipped or trimmed, and need review."""

    def add_message(self, message: str, is_note: bool) -> None:
        """Append `message` to `notes` or to `errors`."""
        (self.notes if is_note else self.errors).append(message)
