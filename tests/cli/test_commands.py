import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

from ridgepde import __version__
from ridgepde.cli import arguments
from ridgepde.cli.settings import variations_of
from ridgepde.errors import InputError
from ridgepde.plotting import VIEWS

WALL = Path(__file__).parents[2] / "meshes/wall.msh"


def test_the_version_comes_without_any_heavy_import():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "ridgepde", "--version"], capture_output=True)
    assert done.stdout.decode().strip() == f"ridgepde {__version__}"
    assert b"argparse" in done.stderr and not any(name in done.stderr for name in (b"numpy", b"pydantic", b"rich"))
    assert arguments.VIEWS == VIEWS


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "ridgepde", "schema"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_schema(ridgepde):
    status, out, _ = ridgepde("schema")
    assert status == 0 and "holes" in json.loads(out)["$defs"]["DomainSchema"]["properties"]


def test_mesh_gives_measures_and_a_picture(ridgepde):
    summary = json.loads(ridgepde("mesh", WALL, "--json").out)
    assert summary["regions"] == pytest.approx({"copper": 2e-4, "glass": 4e-4})
    status, out, _ = ridgepde("mesh", WALL, "--plot", "pictures/tags.png")
    assert status == 0 and ["left", "0.02"] in [line.split() for line in out.splitlines()]
    assert (imread("pictures/tags.png")[..., :3].min(axis=2) < 0.9).mean() > 0.3


def test_mesh_refuses_what_is_no_mesh_by_name(ridgepde):
    status, out, err = ridgepde("mesh", "bar.yaml", "--json")
    assert (status, out) == (2, "") and "bar.yaml" in err


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("4,6, 1e-3", [4, 6, 1e-3]),
        ("[1,1],[2, 3]", [[1, 1], [2, 3]]),
        ("max(x, 0),x==1", ["max(x, 0)", "x==1"]),
        ("{a: 1, b: 2},'p, (q',null", [{"a": 1, "b": 2}, "p, (q", None]),
    ],
)
def test_vary_splits_only_at_outer_commas(text, values):
    assert variations_of([f"a.b={text}"]) == {"a.b": values}


@pytest.mark.parametrize("settings", [["a=1,,2"], ["a"], ["a=1", "a=2"]])
def test_vary_refuses_gaps_and_repeats(settings):
    with pytest.raises(InputError, match="--vary a"):
        variations_of(settings)


def test_a_study_prints_every_run_and_exits_3_if_one_failed(ridgepde):
    words = ("--vary", "define.a=4,nonsense", "--jobs", "1", "--no-plot")
    status, out, err = ridgepde("study", "bar.yaml", *words)
    rows = {line.split()[0]: line.split() for line in out.splitlines()}
    assert status == 3 and rows["nonsense"][1] == "failed" and "define.a=nonsense" in err
    assert rows["4"][1] == "done" and float(rows["4"][-2]) == pytest.approx(19 / 3, rel=1e-5)


def test_compare_prints_a_row_for_each_run(ridgepde, monkeypatch):
    monkeypatch.setattr("ridgepde.studies.series.levels_for", lambda problem, order: [1, 2, 3])
    status, out, _ = ridgepde("compare", "bar.yaml", "--no-plot")
    runs = json.loads(Path("results/bar/compare.json").read_text())["runs"]
    assert status == 0 and "against the exact solution" in out
    assert float(out.split("P1: the error falls as h^")[1].split()[0]) == pytest.approx(2, abs=0.1)
    assert len(runs) > 6 and all(
        f"{run['unknowns']:,}" in line for run, line in zip(runs, out.splitlines()[2:], strict=False)
    )
