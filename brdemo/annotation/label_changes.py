"""Applies the label dialog's renames, merges and removals as one batch."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field

from brdemo.annotation.schema import AnnotationProject
from brdemo.datasets.labels import parse_labels
from brdemo.errors import InputError


@dataclass
class LabelChangeReport:
    """The changes that `apply_label_changes` could not apply."""

    errors: list[str] = field(default_factory=list)
    """One message per rejected change. The other changes are applied."""
    conflict_ids: list[int] = field(default_factory=list)
    """Labels whose new name needs a confirmed merge. If there are any, the project must not be saved."""


def apply_label_changes(
    project: AnnotationProject, new_names: Mapping[int, str], removed_ids: Iterable[int], merged_ids: Container[int]
) -> LabelChangeReport:
    """Modify `project` in place. Renames are simultaneous, so two labels can swap names.

    A label whose new name is a duplicate is merged if its id is in `merged_ids`, and reported as a conflict otherwise.
    """
    report = LabelChangeReport()
    for label_id in removed_ids:
        try:
            project.remove_label(label_id)
        except InputError as error:
            report.errors.append(str(error))
    old_names = {label.id: label.name for label in project.labels}
    for label_id, name in new_names.items():
        try:
            _rename_label(project, label_id, name)
        except InputError as error:
            report.errors.append(str(error))
    ids_by_name = defaultdict(list)
    # A label that keeps its name sorts first, and so becomes the target of a merge.
    for label in sorted(project.labels, key=lambda label: label.name.casefold() != old_names[label.id].casefold()):
        ids_by_name[label.name.casefold()].append(label.id)
    for target_id, *duplicate_ids in ids_by_name.values():
        for label_id in duplicate_ids:
            if label_id in merged_ids:
                project.merge_label(label_id, target_id)
            else:
                report.conflict_ids.append(label_id)
    return report


def _rename_label(project: AnnotationProject, label_id: int, name: str) -> None:
    label = project.get_label(label_id)
    try:
        names = parse_labels([name])
    except InputError as error:
        raise InputError(f"“{label.name}” was not renamed: {error}") from error
    if not names:
        raise InputError(f"“{label.name}” was not renamed: a label needs a name.")
    label.name = names[0]
