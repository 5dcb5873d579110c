from brdemo.cli import output


def test_printing_does_not_draw_the_bar_of_a_short_stage(capsys, monkeypatch):
    monkeypatch.setattr(output.time, "monotonic", lambda: 0)
    with output.show_progress_bar() as progress:
        progress("Reading", 0, 1)
        with output.suspend_progress_bars():
            print("result")
    assert capsys.readouterr() == ("result\n", "")


def test_long_stage_draws_and_clears_its_bar(capsys, monkeypatch):
    with output.show_progress_bar() as progress:
        for now in (0, 2):
            monkeypatch.setattr(output.time, "monotonic", lambda now=now: now)
            progress("Reading", now, 4)
    *_, bar_text, cleared_text, trailing_text = capsys.readouterr().err.split("\r")
    assert bar_text.startswith("Reading:  50%") and cleared_text.isspace() and not trailing_text
