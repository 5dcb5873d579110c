"""The entry point of `brdemo` and `python -m brdemo`, and the registry of commands."""

import io
import sys

from typer import Typer

from brdemo.cli import actions, gallery, hub, recognition
from brdemo.cli.output import install_log_handler, print_message
from brdemo.errors import BrdemoError
from brdemo.runtime.process import configure_process, skip_interpreter_teardown


def _create_group(description: str) -> Typer:
    return Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def serve_app() -> None:
    """Start the web app."""
    from brdemo.ui.app import launch

    launch()


app = _create_group("Recognise the actions in a video, in order, and search a gallery of videos for moments.")
app.command("recognize")(recognition.recognize_videos)
app.command("index")(gallery.index_videos)
app.command("search")(gallery.search_gallery)
app.command("serve")(serve_app)
app.command("features")(actions.export_frame_features)
app.command("models")(hub.list_models)
app.command("pull")(hub.pull_model)
app.command("publish")(hub.publish_model)
app.command("publish-gallery")(hub.publish_gallery)
app.command("deploy")(hub.deploy_space)
app.command("adapt")(hub.adapt_backbone)
app.command("convert")(hub.convert_checkpoint)

train_group = _create_group("Train a model on a labelled dataset.")
train_group.command("actions")(actions.train_actions)
train_group.command("retrieval")(gallery.train_retrieval)
app.add_typer(train_group, name="train")

eval_group = _create_group("Evaluate a model on a labelled dataset.")
eval_group.command("actions")(actions.evaluate_actions)
eval_group.command("retrieval")(gallery.evaluate_retrieval)
app.add_typer(eval_group, name="eval")


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with its status. `arguments` defaults to `sys.argv[1:]`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Labels and file names can be in any script.
    configure_process()
    install_log_handler()
    try:
        app(arguments, prog_name="brdemo")
    except (BrdemoError, OSError) as error:
        print_message(f"Error: {error}")
        sys.exit(1)


def run() -> None:
    """Run `main` as the console script, and exit without the interpreter's teardown."""
    with skip_interpreter_teardown():
        main()
