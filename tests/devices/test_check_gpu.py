"""The script that checks a device against the CPU."""

import math

import pytest

from scripts import check_gpu


def test_the_quick_setting_passes(device, capsys, monkeypatch):
    monkeypatch.setattr(check_gpu, "LAST_START", math.inf)
    assert check_gpu.main(["--device", device, "--quick"]) == 0
    assert capsys.readouterr().out.count("  ok\n") == 14


@pytest.mark.parametrize(
    ("figures", "verdict"),
    [([1.1, 1.1], "DIFFERS"), ([math.nan] * 2, "DIFFERS"), ([1 + 1e-9, 1], "DOES NOT REPEAT")],
)
def test_a_wrong_or_unsteady_figure_fails(figures, verdict, capsys):
    assert not check_gpu.check(check_gpu.Case("case", lambda: 1.0, iter(figures).__next__))
    assert capsys.readouterr().out.endswith(f"{verdict}\n")
