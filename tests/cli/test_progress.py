import re
import time

from edgewise.core import progress


def test_a_quick_step_is_silent(capsys):
    assert list(progress.tracked(range(1000), "Counting")) == list(range(1000))
    assert capsys.readouterr() == ("", "")


def test_a_log_gets_whole_lines_and_few_of_them(capsys, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.05)
    started = time.monotonic()
    with progress.progress("Outer", 1) as bar:
        for _ in progress.tracked(range(200), "Inner"):
            time.sleep(0.001)
        bar.set_postfix(loss="0.500", refresh=False)
        bar.update()
    elapsed = time.monotonic() - started
    out, err = capsys.readouterr()
    assert out == ""
    assert re.fullmatch(
        r"(Inner: \d+ of 200 after \d\d:\d\d\n)+(Outer: 1 of 1 after \S+, loss=0.500\n)+", err
    )
    assert 2 <= err.count("Inner") <= elapsed / 0.05 + 1
    assert "Inner: 200 of 200" in err
