"""Evaluate the pretrained heads, and write their model cards.

python -m recipes.cards [DATA]

Without DATA, each card keeps its current metrics and only its text is rewritten.
"""

import sys
from pathlib import Path

import brdemo
from brdemo.checkpoints.model_card import Provenance, group_scores, read_card, render_model_card
from brdemo.checkpoints.serialization import CARD_FILE, PRETRAINED_NAMES, Task, get_pretrained_directory, load_head
from brdemo.evaluation.actions import FULL_MODEL
from brdemo.models.bridge_prompt.factory import load_actions_head
from brdemo.models.rivrl.config import RIVRLConfig
from brdemo.models.rivrl.model import RIVRL

TASKS: tuple[Task, ...] = ("actions", "retrieval")
DATASETS = {"actions": ("home", "room-val", "chains", "handwash-val"), "retrieval": ("msrvtt-val", "room-val")}
ACTIONS_TRAINING = """
The fusion module of release 0.1.0's `accurate` head was fine-tuned on untrimmed videos and on sequences concatenated
from labelled shots. Its inputs do not depend on the backbone, so both pretrained heads share it. The shots are
model-labelled: the backbone chose a label from the built-in vocabulary for each clip. The fusion module was not trained
on the evaluation videos, but the decoding settings and the confidence calibration were fitted on them.
`docs/results.md` in brdemo's repository describes those data sets.
"""
ACTIONS_COMMANDS = {
    "accurate": "python -m recipes.actions ACCURATE_OF_0.1.0 msrvtt-val room-train weights_cards/actions-accurate\n"
    "python -m recipes.motion_prior accurate DATA\npython -m recipes.calibration accurate DATA",
    "fast": "python -m recipes.shared_fusion accurate FAST_OF_0.1.0 weights_cards/actions-fast\n"
    "python -m recipes.motion_prior fast DATA\npython -m recipes.calibration fast DATA --without-threshold",
}
ACTIONS_CREDIT = """
500 clips of MSR-VTT's 1k-A split with their captions (Xu, Mei, Yao and Rui, 2016; split by Yu, Kim and Kim, 2018),
released for research, and six videos of the FIR-Image-Action-Dataset (H. Zhang, 2020). Confidence was fitted on that
data set and on videos of UCF101 (Soomro, Zamir and Shah, 2012), GMDCSA24 (Alam et al., 2024) and the Hand Wash Dataset
on Kaggle.
"""
ACTIONS_WEAKNESSES = "It distinguishes scenes far better than fine hand movements, which need supervised training."
RETRIEVAL_TRAINING = """
Trained from scratch on captioned images, and on captions without videos. No MSR-VTT test clip or test caption was used
for training, but the score weights and the no-match threshold were tuned on the evaluation set. That set is half of the
1k-A split, so its metrics cannot be compared with published ones.
"""
RETRIEVAL_EXTRA_COMMANDS = {"accurate": "\npython -m recipes.search_weights accurate msrvtt-val OUT", "fast": ""}
RETRIEVAL_CREDIT = """
| Data | Use | Credit and terms |
|---|---|---|
| Flickr8k: 3,000 images with captions | image-text pairs | Hodosh, Young and Hockenmaier, 2013; for research |
| MSR-VTT: captions of the 9,000 training clips | text only, and the bank | Xu, Mei, Yao and Rui, 2016; for research |
"""
RETRIEVAL_WEAKNESSES = "It was trained on still images and captions, but on no video."

MetricsByDataset = dict[str, dict[str, float]]


def evaluate_head(task: Task, name: str, data_directory: Path) -> MetricsByDataset:
    """Return the metrics of the pretrained head `name` on its task's datasets under `data_directory`."""
    if task == "retrieval":
        return {
            dataset: brdemo.evaluate_retrieval(data_directory / dataset, name)[FULL_MODEL] for dataset in DATASETS[task]
        }
    return {dataset: brdemo.evaluate_actions(data_directory / dataset, name)[FULL_MODEL] for dataset in DATASETS[task]}


def read_card_metrics(directory: Path) -> MetricsByDataset:
    """Return the metrics on the card in `directory`, which is where the Models tab reads them too."""
    return group_scores(read_card(directory)[1])


def render_pretrained_card(task: Task, name: str, metrics: MetricsByDataset) -> str:
    """Return the card of the pretrained head `name`."""
    if task == "actions":
        provenance = Provenance(ACTIONS_TRAINING, ACTIONS_COMMANDS[name], ACTIONS_CREDIT, metrics, ACTIONS_WEAKNESSES)
        return render_model_card(f"actions-{name}", load_actions_head(name).module.config, provenance)
    command = (
        f"python -m recipes.retrieval {name} flickr8k-images Flickr8k.token.txt msrvtt-train-9k.csv.gz "
        f"weights_cards/retrieval-{name}{RETRIEVAL_EXTRA_COMMANDS[name]}"
    )
    provenance = Provenance(RETRIEVAL_TRAINING, command, RETRIEVAL_CREDIT, metrics, RETRIEVAL_WEAKNESSES)
    return render_model_card(f"retrieval-{name}", load_head(name, RIVRLConfig, RIVRL).module.config, provenance)


def main(data_directory: str | None = None) -> None:
    for name in PRETRAINED_NAMES:
        for task in TASKS:
            directory = get_pretrained_directory(task, name)
            if data_directory:
                card = render_pretrained_card(task, name, evaluate_head(task, name, Path(data_directory)))
            else:
                card = render_pretrained_card(task, name, read_card_metrics(directory))
            (directory / CARD_FILE).write_text(card, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
