"""Pins the names that users' scripts depend on. Typer derives some of them from function and parameter names."""

import inspect

import pytest
from typer.main import get_command

import brdemo
from brdemo.cli.main import app

# Each command's arguments (by metavar) and flags.
EXPECTED_COMMANDS = {
    "recognize": "VIDEO_OR_FOLDER... --labels --preset --procedure --table --export --format --spoken-chapters "
    "--region --join --explain --uncertain --report --groups --bin-seconds --render --clips --model "
    "--decoder --ray --json",
    "index": "FOLDER... --gallery --model --again --restore --no-speech --decoder --ray",
    "search": "QUERY... --queries --picture --gallery --in --exclude --after --before --min-duration --max-duration "
    "--top-k --all --clips --table --explain --mean-pooling --json",
    "serve": "",
    "features": "FOLDER --out --model --every --decoder",
    "models": "[MODEL] --task --json",
    "pull": "OWNER/NAME[@REVISION]",
    "publish": "MODEL OWNER/NAME --task --public",
    "publish-gallery": "OWNER/NAME --gallery --public",
    "deploy": "OWNER/NAME --gallery --model --hardware --publish-heads --public",
    "adapt": "BACKBONE --out",
    "convert": "CHECKPOINT.pt --labels --out",
    "train actions": "FOLDER --out --segments --model --from-scratch --tune-backbone --split --subject --region "
    "--steps --credit --batch --blocks --decoder",
    "train retrieval": "FOLDER --out --model --segments --from-scratch --sentence-vector --captions-only "
    "--public-captions --steps --credit --decoder",
    "eval actions": "FOLDER --segments --model --split --subject --region --no-labels --decoder --json",
    "eval retrieval": "FOLDER --model --segments --ablation --decoder --json",
}
# Each export's parameters, in order.
EXPECTED_EXPORTS = {
    "Action": "label start end confidence runners_up",
    "Gallery": "folder model",
    "Hit": "video id path start end score concepts parts moments in_order by_name duration display_name date source "
    "text text_source ranking_score explanation",
    "Recognition": "video duration actions warnings curves procedure model near_misses has_unusable_frames region "
    "step_seconds gaps explanation source chapter_titles",
    "Recognizer": "model",
    "Region": "name x y width height",
    "SearchResult": "query results warnings names_only near_misses interpretation excluded",
    "adapt_backbone": "backbone out progress",
    "add_spoken_titles": "result progress",
    "check_procedure": "actions steps",
    "convert_checkpoint": "checkpoint labels out progress",
    "decoding_with": "name",
    "deploy_space": "space gallery models hardware public publish_heads read_token progress",
    "evaluate_actions": "folder model segments split subject regions no_labels progress",
    "evaluate_retrieval": "folder model segments ablation progress",
    "find_uncertain_moments": "results count",
    "join_videos": "paths progress",
    "list_models": "",
    "publish_model": "model repo_id task public",
    "pull_model": "model",
    "recognize_all": "recognizer videos labels procedure regions join explain ray progress on_preview",
    "summary_csv": "results labels has_procedure",
    "train_actions": "folder out model segments from_scratch tune_backbone split subject regions steps batch blocks "
    "credit progress",
    "train_retrieval": "folder out model segments from_scratch sentence_vector captions_only public_captions steps "
    "credit progress",
    "write_action_clips": "result video directory regions progress",
    "write_annotated_video": "result video directory regions labels progress",
    "write_clips": "picks folder progress",
    "write_exports": "result folder formats",
    "write_report": "results directory labels groups bin_seconds progress",
    "write_table": "picks path with_paths",
}


def iterate_commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from iterate_commands(command, f"{name} ")
        else:
            yield prefix + name, command


def format_parameter(parameter):
    if parameter.param_type_name == "argument":
        return parameter.metavar
    return "/".join(parameter.opts + parameter.secondary_opts)


def test_commands_arguments_and_flags_are_stable():
    commands = iterate_commands(get_command(app))
    assert {name: " ".join(map(format_parameter, command.params)) for name, command in commands} == EXPECTED_COMMANDS


def test_export_names_are_stable():
    assert set(brdemo.__all__) == {"BrdemoError", *EXPECTED_EXPORTS}


@pytest.mark.parametrize("name", EXPECTED_EXPORTS)
def test_export_parameters_are_stable(name):
    assert list(inspect.signature(getattr(brdemo, name)).parameters) == EXPECTED_EXPORTS[name].split()
