"""Explanations of hits, the two scores behind them, and the display in a notebook."""

import json
import shutil

import pytest
import torch
from torch.nn.functional import normalize

from brdemo import Gallery
from brdemo.models.rivrl.model import RIVRL
from brdemo.models.rivrl.video_branches import PreviewingAwareAttention
from brdemo.retrieval.retriever import Retriever
from tests.gallery.helpers import get_ranked_names
from tests.helpers import parse_json_lines, run_cli, write_colour_video


@pytest.fixture(scope="module")
def library(tmp_path_factory, colour_model):
    root = tmp_path_factory.mktemp("explain")
    write_colour_video(root / "videos" / "a&b long.mp4", [("green", 20), ("red", 4), (None, 2), ("blue", 20)])
    for colour in ("red", "blue"):
        write_colour_video(root / "videos" / f"{colour[0]}.mp4", [(colour, 3)])
    gallery = Gallery(root / "gallery", colour_model)
    gallery.index(root / "videos")
    return gallery


def test_terms_add_up_to_the_scores_that_decided_the_hit(library, colour_model):
    head, hits = Retriever(colour_model).head, library.search("red", keep_all=True, explain=True).results
    assert [hit.score for hit in hits] == [hit.score for hit in library.search("red", keep_all=True).results]
    for hit in hits:
        span = hit.explanation.spans[0]
        assert sum(term.ranking for term in span.terms) == pytest.approx(hit.ranking_score, abs=1e-3)
        margin = sum(term.match for term in span.terms) - span.match_threshold
        assert head.margin_to_probability(margin) == pytest.approx(hit.score, abs=0.01)
        for weights in (span.frame_weights, *(level.weights for level in span.attention)):
            assert (len(weights), sum(weights)) == (len(span.frame_times), pytest.approx(1, abs=0.01))


def test_attention_is_what_the_forward_pass_applies(library, colour_model, monkeypatch):
    (hit,) = library.search("red", within="r.mp4", explain=True).results
    applied, compute_weights = [], PreviewingAwareAttention.compute_weights

    def record_weights(*arguments):
        applied.append((weights := compute_weights(*arguments))[0].tolist())
        return weights

    retriever = Retriever(colour_model)
    embeddings = dict(library.iter_video_embeddings())[hit.content_hash].embeddings[None].to(retriever.device)
    monkeypatch.setattr(PreviewingAwareAttention, "compute_weights", record_weights)
    retriever.head.forward_video(embeddings, embeddings.any(2))
    explained = [level.weights for level in hit.explanation.spans[0].attention]
    torch.testing.assert_close(torch.tensor(explained), torch.tensor(applied), atol=1e-4, rtol=0)


def test_attention_is_not_computed_without_explain(library, monkeypatch):
    monkeypatch.delattr(RIVRL, "compute_attention")
    assert "explanation" not in library.search("red").to_dict()["results"][0]


def test_notes_name_what_decided_instead_of_rivrl(library):
    (by_name,) = library.search("r.mp4", explain=True).results
    assert (by_name.explanation.spans, "file name" in by_name.explanation.notes[0]) == ([], True)
    assert "by example" in library.more_like(by_name, explain=True).results[0].explanation.notes[0]
    (ordered,) = library.search("green, then red", explain=True).results
    assert {span.query for span in ordered.explanation.spans} == {"green", "red"}


def test_mean_pooling_ranks_by_cosine_to_the_mean_frame(library, colour_model):
    text_embedding = Retriever(colour_model).backbone.encode_texts(["red"])[0]
    videos = dict(library.iter_video_embeddings())
    hits = library.search("red", keep_all=True, max_duration=5, mean_pooling=True, explain=True).results
    expected = [float(normalize(videos[hit.content_hash].embeddings.mean(0), dim=0) @ text_embedding) for hit in hits]
    assert [hit.ranking_score for hit in hits] == pytest.approx(sorted(expected, reverse=True), abs=1e-4)
    assert [term.name for term in hits[0].explanation.spans[0].terms if term.ranking] == ["mean pooling"]


def test_ranking_weights_change_the_order_but_not_the_matches_or_the_digest(library, colour_model, tmp_path):
    config_path = shutil.copytree(colour_model, tmp_path / "head") / "config.json"
    config = json.loads(config_path.read_text())
    ranking = {
        f"{name}_weight": -config[f"{name}_weight"] for name in ("frame", "latent", "concept", "cosine", "hubness")
    }
    config_path.write_text(json.dumps(config | {"ranking": ranking}))
    inverted = Gallery(library.folder, config_path.parent)
    assert get_ranked_names(inverted, max_duration=5) == ["b.mp4", "r.mp4"]
    assert [hit.video for hit in inverted.search("red", 1, max_duration=5).results] == ["r.mp4"]
    assert Retriever(str(config_path.parent)).digest == Retriever(colour_model).digest


def test_command_prints_explanation_and_marks_near_misses(library, capsys):
    arguments = ["search", "red", "--gallery", library.folder, "--explain"]
    matches, near_misses = run_cli(capsys, *arguments)[1].split("Near misses")
    assert "r.mp4" in matches and "attention, 3 s" in matches and "b.mp4" in near_misses and "not sure" in near_misses
    (printed,) = parse_json_lines(run_cli(capsys, *arguments, "--json")[1])
    assert printed == library.search("red", explain=True).to_dict()
    assert [(hit["video"], hit["is_match"]) for hit in printed["near_misses"]] == [("b.mp4", False)]


def test_notebook_shows_thumbnails_and_dataframe_has_a_row_for_each_moment(library):
    result = library.search("red")
    html = result._repr_html_()
    assert html.count("data:image/jpeg") == 3 and "a&amp;b long.mp4" in html and "near miss" in html
    rows = result.to_dataframe()
    assert sorted(zip(rows.video, rows.start, rows.end, rows.source, strict=True)) == [
        ("a&b long.mp4", 20, 24, "visual"),
        ("r.mp4", 0, 3, "visual"),
    ]
    assert list(library.search("yellow").to_dataframe().columns) == list(rows.columns)
