"""A trained head does not reveal its training captions unless they are declared public."""

import shutil

import pytest
import torch

import brdemo
from brdemo.checkpoints.publish import collect_head_files
from brdemo.models.rivrl.vocabulary import FIRST_WORD_ID
from brdemo.retrieval.retriever import Retriever
from tests.helpers import COLOURS, write_csv

pytestmark = pytest.mark.model

SECRETS = {colour: f"zebulon meets {name}" for colour, name in zip(COLOURS, ("quixote", "xanthe", "yorick", "wystan"))}  # noqa: B905


@pytest.fixture
def private_dataset(tmp_path, colour_captions):
    directory = shutil.copytree(colour_captions, tmp_path / "private")
    write_csv(directory / "captions.csv", ["video", "caption"], [(f"{c}.mp4", text) for c, text in SECRETS.items()])
    return directory


def test_finetuning_leaves_query_bank_unchanged(private_dataset, tmp_path, tiny_retrieval):
    tuned = Retriever(str(brdemo.train_retrieval(private_dataset, tmp_path / "head", tiny_retrieval, steps=2))).head
    for name, tensor in Retriever(tiny_retrieval).head.bank.state_dict().items():
        assert torch.equal(tuned.bank.state_dict()[name], tensor)


def test_tuned_card_inherits_base_terms(private_dataset, tmp_path, tiny_backbone_directory):
    options = {"from_scratch": True, "public_captions": True, "credit": "Base captions: research only."}
    base = brdemo.train_retrieval(private_dataset, tmp_path / "base", tiny_backbone_directory, steps=1, **options)
    tuned = brdemo.train_retrieval(
        private_dataset, tmp_path / "tuned", str(base), steps=1, credit="Tuning clips: CC BY."
    )
    card = (brdemo.train_retrieval(private_dataset, tmp_path / "again", str(tuned), steps=1) / "README.md").read_text()
    assert [card.count(terms) for terms in ("research only", "CC BY", "can be read back")] == [1, 1, 1]
    assert str(tmp_path) not in card


@pytest.mark.parametrize("public", [False, True])
def test_new_head_stores_captions_only_if_public(private_dataset, tmp_path, tiny_backbone_directory, public):
    head_directory = brdemo.train_retrieval(
        private_dataset, tmp_path / "head", tiny_backbone_directory, from_scratch=True, public_captions=public, steps=2
    )
    retriever = Retriever(str(head_directory))
    token_ids, text_embeddings, _ = retriever.head.bank.get_queries(retriever.head.text_mean)
    assert bool((token_ids >= FIRST_WORD_ID).any()) == public
    assert bool((text_embeddings @ retriever.backbone.encode_texts(list(SECRETS.values())).T > 0.999).any()) == public
    assert (b"zebulon" in collect_head_files(str(head_directory), "retrieval")["config.json"]) == public
    assert ("can be read back" in (head_directory / "README.md").read_text()) == public
