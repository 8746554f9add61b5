"""The benchmark of sharp ridges really uses them: one patch does what the dictionaries need dozens for."""

import importlib
import json
import sys
from pathlib import Path

SCRIPTS = Path(__file__).parents[2] / "benchmarks"


def test_few_coefficients_meet_the_tolerance(monkeypatch, capsys, tmp_path):
    monkeypatch.syspath_prepend(SCRIPTS)
    script = importlib.import_module("sharp_ridges")
    names = ["turned-layer", "straight-front", "ten-waves"]
    monkeypatch.setattr(sys, "argv", ["sharp_ridges.py", *names, "--quick", "--out", str(tmp_path)])
    script.main()
    for row in json.loads((tmp_path / "sharp_ridges.json").read_text()):
        run = row["runs"][script.SHARP]
        assert run["error"] < row["tolerance"] and run["unknowns"] < 1000
    assert capsys.readouterr().out.count("| ten-waves |") == 3
