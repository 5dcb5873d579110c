"""Action recognition (Bridge-Prompt) and text-to-video search (RIVRL). The names in `__all__` are the Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from brdemo.errors import BrdemoError

if TYPE_CHECKING:
    from brdemo.actions.batch import recognize_all
    from brdemo.actions.chapters import add_spoken_titles
    from brdemo.actions.export import write_exports
    from brdemo.actions.procedures.verification import check_procedure
    from brdemo.actions.recognizer import Recognizer
    from brdemo.actions.results import Action, Recognition
    from brdemo.actions.summary_table import summary_csv
    from brdemo.actions.uncertainty import find_uncertain_moments
    from brdemo.checkpoints.publish import publish_model
    from brdemo.checkpoints.registry import list_models
    from brdemo.evaluation.actions import evaluate_actions
    from brdemo.evaluation.retrieval import evaluate_retrieval
    from brdemo.gallery.export import write_clips, write_table
    from brdemo.gallery.gallery import Gallery
    from brdemo.gallery.results import Hit, SearchResult
    from brdemo.regions import Region
    from brdemo.services.deploy import deploy_space
    from brdemo.services.model_download import pull_model
    from brdemo.settings import decoding_with
    from brdemo.study.annotated_video import write_annotated_video
    from brdemo.study.clips import write_action_clips
    from brdemo.study.report import write_report
    from brdemo.training.actions.train import train_actions
    from brdemo.training.adapt.backbone import adapt_backbone
    from brdemo.training.checkpoint_conversion import convert_checkpoint
    from brdemo.training.retrieval.train import train_retrieval
    from brdemo.video.joining import join_videos

__version__ = "0.3.0"

# Imported on first use, so that `brdemo --help` does not wait for torch.
_MODULES = {
    "Action": "actions.results",
    "Gallery": "gallery.gallery",
    "Hit": "gallery.results",
    "Recognition": "actions.results",
    "Recognizer": "actions.recognizer",
    "SearchResult": "gallery.results",
    "adapt_backbone": "training.adapt.backbone",
    "add_spoken_titles": "actions.chapters",
    "check_procedure": "actions.procedures.verification",
    "convert_checkpoint": "training.checkpoint_conversion",
    "decoding_with": "settings",
    "deploy_space": "services.deploy",
    "find_uncertain_moments": "actions.uncertainty",
    "list_models": "checkpoints.registry",
    "publish_model": "checkpoints.publish",
    "pull_model": "services.model_download",
    "evaluate_actions": "evaluation.actions",
    "evaluate_retrieval": "evaluation.retrieval",
    "recognize_all": "actions.batch",
    "summary_csv": "actions.summary_table",
    "write_clips": "gallery.export",
    "write_table": "gallery.export",
    "write_exports": "actions.export",
    "train_actions": "training.actions.train",
    "train_retrieval": "training.retrieval.train",
    "Region": "regions",
    "join_videos": "video.joining",
    "write_action_clips": "study.clips",
    "write_annotated_video": "study.annotated_video",
    "write_report": "study.report",
}
__all__ = [
    "Action",
    "BrdemoError",
    "Gallery",
    "Hit",
    "Recognition",
    "Recognizer",
    "Region",
    "SearchResult",
    "adapt_backbone",
    "add_spoken_titles",
    "check_procedure",
    "convert_checkpoint",
    "decoding_with",
    "deploy_space",
    "evaluate_actions",
    "evaluate_retrieval",
    "find_uncertain_moments",
    "join_videos",
    "list_models",
    "publish_model",
    "pull_model",
    "recognize_all",
    "summary_csv",
    "train_actions",
    "train_retrieval",
    "write_action_clips",
    "write_annotated_video",
    "write_clips",
    "write_exports",
    "write_report",
    "write_table",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'brdemo' has no attribute '{name}'")
    return getattr(import_module(f"brdemo.{_MODULES[name]}"), name)
