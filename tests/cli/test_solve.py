import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import meshio
import numpy as np
import pytest
from matplotlib.image import imread

import ridgepde as rp
from ridgepde.errors import InputError, SolverError

ROOT = Path(__file__).parents[2]
FOLDER = Path("results/bar")
WAVY = ("--set", "exact=sin(9*x*y)", "--set", "equation.source=exact")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_l_shape_gives_eight_digits_and_its_pictures(ridgepde):
    status, out, err = ridgepde("solve", ROOT / "problems/lshape.yaml", "--view", "patches")
    assert (status, err) == (0, "") and "reached the tolerance 1e-08" in out
    rigidity = next(line.split()[1] for line in out.splitlines() if "rigidity" in line)
    assert float(rigidity) == pytest.approx(0.2140758027, rel=1e-8)
    for name in ("solution", "patches"):
        assert (np.ptp(imread(f"results/lshape/{name}.png")[..., :3], axis=2) > 0.05).mean() > 0.3


def test_json_and_files_hold_the_same_solution(ridgepde):
    status, out, _ = ridgepde("solve", "bar.yaml", "--json", "--no-plot")
    result = json.loads(out)
    assert status == 0 and result["converged"] and result["errors"]["l2"] < 1e-6
    assert list(result["report"].values()) == pytest.approx([7 / 3, -2], rel=1e-4)
    assert result["history"][-1]["unknowns"] == result["unknowns"]
    assert set(contents(FOLDER)) == {"result.json", "solution.npz", "solution.vtu"}
    assert json.loads((FOLDER / "result.json").read_text()) == result
    assert rp.load(FOLDER / "solution.npz")([[1, 0.5]]) == pytest.approx([1.5], rel=1e-5)
    grid = meshio.read(FOLDER / "solution.vtu")
    x, y, _ = grid.points.T
    np.testing.assert_allclose(grid.point_data["u"], x * (2 - x) + y, atol=1e-4)


def test_names_are_printed_as_text(ridgepde):
    out = ridgepde("solve", "bar.yaml", "--no-plot").out
    assert r"[bold]heat\x1b[0m" in out and "\x1b" not in out


def test_petsc_monitors_stay_out_of_the_json(ridgepde):
    _, out, err = ridgepde("solve", "bar.yaml", "--json", "--no-plot", "--set", "solve.petsc={ksp_view: null}")
    assert json.loads(out)["solver"]["backend"] == "petsc" and "KSP Object" in err


def test_a_missed_tolerance_exits_3_with_the_best_solution(ridgepde):
    status, out, err = ridgepde("solve", "bar.yaml", "--no-plot", *WAVY, "--set", "solve.max_unknowns=200")
    result = json.loads((FOLDER / "result.json").read_text())
    assert status == 3 and "did NOT reach" in out and not result["converged"]
    assert result["reason"] in err and result["error_estimate"] > 1e-6


def test_a_fixed_space_exits_3_only_if_a_tolerance_was_asked_for(ridgepde):
    fixed = ("solve", "bar.yaml", "--no-plot", *WAVY, "--set", "space.resolution=4")
    assert ridgepde(*fixed).status == 3
    assert ridgepde(*fixed, "--set", "solve.tolerance=null").status == 0


@pytest.mark.parametrize(
    ("target", "failure", "status", "words"),
    [
        ("problems.problem.Problem.solve", SolverError("KSP diverged"), 1, "error: KSP diverged"),
        ("problems.problem.Problem.solve", InputError("no balance", ("boundary",)), 2, "line 5, key boundary"),
        ("problems.problem.Problem.solve", MemoryError(), 1, "out of memory"),
        ("cli.outputs.write_vtu", KeyboardInterrupt(), 130, "interrupted"),
        ("cli.outputs.write_vtu", OSError(28, "No space left on device"), 1, "No space left"),
    ],
)
def test_a_failed_run_leaves_earlier_results_whole(ridgepde, monkeypatch, target, failure, status, words):
    def fail(*_, **__):
        raise failure

    FOLDER.mkdir(parents=True)
    for name in ("result.json", "solution.npz", "solution.vtu", "solution.png"):
        (FOLDER / name).write_text("earlier")
    earlier = contents(FOLDER)
    monkeypatch.setattr(f"ridgepde.{target}", fail)
    outcome = ridgepde("solve", "bar.yaml", "--no-plot", "--json")
    assert (outcome.status, outcome.out) == (status, "") and words in outcome.err
    assert contents(FOLDER) == earlier


def test_without_a_renderer_the_numbers_are_written_and_the_old_picture_goes(ridgepde, monkeypatch):
    FOLDER.mkdir(parents=True)
    (FOLDER / "solution.png").write_text("earlier")
    (FOLDER / "notes.txt").write_text("mine")
    monkeypatch.setattr("sys.executable", "false")
    status, _, err = ridgepde("solve", "bar.yaml")
    assert status == 0 and "mesalib" in err
    assert set(contents(FOLDER)) == {"result.json", "solution.npz", "solution.vtu", "notes.txt"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--out", "bar.yaml/inside"), "cannot write in the folder"),
        (("--view", "error", "--set", "exact=null"), "needs the known solution"),
        (("--view", "patches", "--no-plot"), "Leave out one"),
        (("--set", "solve.tolerance"), "write a key, '=' and the value"),
        (("--set", "space.patches=[1, 2"), "--set space.patches=[1, 2: this is not valid YAML"),
        (("--set", "solve.tolerence=1"), "Did you mean 'tolerance'"),
    ],
)
def test_bad_options_are_refused_before_solving(ridgepde, monkeypatch, words, message):
    monkeypatch.delattr("ridgepde.problems.problem.Problem.solve")
    status, out, err = ridgepde("solve", "bar.yaml", *words)
    assert (status, out) == (2, "") and message in err and not Path("results").exists()


def test_a_terminal_sees_each_step(ridgepde):
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "ridgepde", "solve", "bar.yaml", "--json", "--no-plot"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError), open(reader, "rb", buffering=0) as screen:  # Linux ends a terminal with an error
            while chunk := screen.read(4096):
                shown += chunk
        history = json.load(process.stdout)["history"]
    assert history and all(f"{step['unknowns']:,} unknowns" in shown.decode() for step in history)


@pytest.mark.parametrize(("words", "status"), [((), 0), (("--set", "boundary=[]"), 2)])
def test_under_mpi_one_rank_speaks(ridgepde, words, status):
    command = ["mpiexec", "-n", "2", sys.executable, "-m", "ridgepde", "solve", "bar.yaml", "--json", "--no-plot"]
    done = subprocess.run([*command, *words], capture_output=True, text=True, timeout=60)
    assert done.returncode == status
    if status:
        assert done.stderr.count("error: bar.yaml") == 1 and not done.stdout
    else:
        assert json.loads(done.stdout)["report"]["total"] == pytest.approx(7 / 3, rel=1e-5)


def test_a_profile_is_written_as_a_table_and_a_chart(ridgepde, tmp_path):
    line = "report.mid line={line: [[-1, 0.5], [2, 0.5]], of: -u}"
    assert ridgepde("solve", "bar.yaml", "--set", line, "--out", "out").status == 0
    table = np.genfromtxt(tmp_path / "out/mid line.csv", delimiter=",", names=True)
    x, is_inside = table["x"], np.isfinite(table["value"])
    assert table.dtype.names == ("distance", "x", "y", "value") and x[is_inside].min() == pytest.approx(0, abs=1e-7)
    np.testing.assert_allclose(table["value"][is_inside], (x * (x - 2) - 0.5)[is_inside], atol=1e-5)
    assert (tmp_path / "out/mid line.png").read_bytes().startswith(b"\x89PNG")

    result = json.loads(ridgepde("solve", "bar.yaml", "--set", line, "--out", "out", "--no-plot", "--json").out)
    assert 0 < result["profile_errors"]["mid line"] < 1e-5 and not (tmp_path / "out/mid line.png").exists()
