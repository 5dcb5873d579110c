"""HTML rendering of low-confidence actions and of procedure checks."""

import re

from brdemo.actions.results import Action, Procedure, Recognition, Step
from brdemo.ui.actions import views


def test_only_low_confidence_actions_are_marked(colour_actions):
    result = Recognition("v0.mp4", 10, [Action("red", 0, 3, 0.7), Action("green", 3, 7, 0.69)])
    colors = views.assign_label_colors([result])
    assert re.findall(r'class="low-confidence" data-label="(\w+)"', views.render_timeline(result, colors)) == ["green"]
    action_list_html = views.render_action_list(result, colour_actions / "v0.mp4", colors)
    assert re.findall(r"<b>(\w+)</b> <mark>doubtful", action_list_html) == ["green"]


def test_step_times_are_seek_buttons_and_notes_are_escaped():
    steps = [
        Step("red", "repeated", [(0, 3), (8, 9)], 0.9),
        Step("green", "unsure", [], None, note="It looks like <b>.", likeliest=(4, 6)),
        Step("blue", "unsure", [(6, 8)], 0.6, likeliest=(6, 8)),
    ]
    html = views.render_procedure(Procedure(steps, []))
    assert re.findall(r'data-start="(\d)"', html) == ["0", "8", "4", "6"]
    assert "likeliest: 0:04.0 to 0:06.0" in html and "It looks like &lt;b&gt;." in html


def test_unrelated_video_lists_no_steps():
    html = views.render_procedure(Procedure([Step("red", "unsure", [], None)], [], "It shows something else."))
    assert "It shows something else." in html and "<li>" not in html
