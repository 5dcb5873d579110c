"""The contract between the browser scripts and the Python handlers that they call by name."""

import inspect
import re
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from brdemo.ui import js_components
from brdemo.ui.actions.tab import ActionsTab
from brdemo.ui.annotation.editor_jobs import EditorJobs
from brdemo.ui.annotation.editor_rpc import EditorRpc
from brdemo.ui.auth.heartbeat import HeartbeatRpc
from brdemo.ui.search.tab import SearchTab

SCRIPTS_DIRECTORY = Path(js_components.__file__).with_name("scripts")
# Captures the handler's name, and the object literal of its arguments if there is one.
CALL_PATTERN = re.compile(
    r"(?:\.call\(|\.editProject\(|\.runJob\(|callHandler\(server,)\s*'(\w+)'(?:,\s*\{(.*?)\})?", re.S
)


@pytest.fixture(scope="module")
def handlers_by_component():
    context = MagicMock()
    calls = {
        "annotation": [*EditorRpc(context, media=MagicMock()).calls, *EditorJobs(context).calls],
        "heartbeat": [HeartbeatRpc.record_heartbeat],
        "recognition_result": [ActionsTab.get_recognition_status],
        "search_results": [SearchTab.explain_hit],
    }
    return {component: {handler.__name__: handler for handler in handlers} for component, handlers in calls.items()}


def find_calls():
    """Yield the component, the handler's name and the keyword names of every call in the scripts."""
    for path in SCRIPTS_DIRECTORY.rglob("*.js"):
        component = path.relative_to(SCRIPTS_DIRECTORY).with_suffix("").parts[0]
        for name, arguments in CALL_PATTERN.findall(path.read_text(encoding="utf-8")):
            yield component, name, set(re.findall(r"(?:^|,)\s*(\w+)", re.sub(r"\(.*?\)", "", arguments)))


def test_scripts_call_exactly_the_existing_handlers(handlers_by_component):
    expected = {(component, name) for component, handlers in handlers_by_component.items() for name in handlers}
    assert {(component, name) for component, name, _ in find_calls()} == expected


def test_scripts_pass_only_existing_parameters(handlers_by_component):
    for component, name, keywords in find_calls():
        assert keywords <= inspect.signature(handlers_by_component[component][name]).parameters.keys(), name
