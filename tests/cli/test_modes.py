import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
import pyvista
from matplotlib.image import imread

import ridgepde as rp

# The modes are sin(m pi x/2) sin(n pi y), with the eigenvalues c pi^2 (m^2/4 + n^2).
DRUM = """
domain: {box: [[0, 0], [2, 1]]}
define: {c: 1}
equation: {kind: wave, diffusion: c}
boundary: [{dirichlet: 0}]
modes: {count: 3}
solve: {tolerance: 1e-4}
"""
EIGENVALUES = np.pi**2 * np.array([1.25, 2, 3.25])
FOLDER = Path("results/drum")


@pytest.fixture
def drum(ridgepde):
    Path("drum.yaml").write_text(DRUM)
    return lambda command, *words: ridgepde(command, "drum.yaml", *words)


def test_modes_are_printed_with_bars_saved_and_written_as_one_grid(drum, ridgepde):
    status, out, _ = drum("solve", "--no-plot")
    printed = np.array(re.findall(r"^  \d +(\S+) ± (\S+) +(\S+) ± (\S+)$", out, re.MULTILINE), float).T
    assert status == 0 and (printed[1] < 2e-4 * EIGENVALUES).all()
    assert (np.abs(printed[0] - EIGENVALUES) <= printed[1]).all()
    assert (np.abs(printed[2] - np.sqrt(EIGENVALUES) / (2 * np.pi)) <= printed[3]).all()

    result, modes = json.loads((FOLDER / "result.json").read_text()), rp.load(FOLDER / "solution.npz")
    for name in ("eigenvalues", "eigenvalue_errors", "frequencies", "frequency_errors"):
        assert getattr(modes, name).tolist() == result[name]
    grid = pyvista.read(FOLDER / "solution.vtu")
    x, y, _ = grid.points.T
    for m, mode in enumerate(modes, 1):
        values = grid[f"mode_{m}"]
        assert abs(np.corrcoef(values, np.sin(m * np.pi * x / 2) * np.sin(np.pi * y))[0, 1]) > 0.9999
        np.testing.assert_allclose(mode(grid.points[::97, :2]), values[::97], atol=0.02)

    for field in (FOLDER / "solution.npz", "drum.yaml"):
        status, _, err = ridgepde("solve", "bar.yaml", "--set", f"fields.M={field}")
        assert status == 2 and "key fields.M" in err and "modes" in err


def test_the_picture_has_each_mode_with_its_lobes(drum):
    from scipy.ndimage import label

    assert drum("solve").status == 0
    red, _, blue = np.moveaxis(imread(FOLDER / "solution.png")[..., :3], 2, 0)
    is_strong = np.abs(red - blue) > 0.12
    assert (np.bincount(label(is_strong)[0].ravel())[1:] > 0.01 * is_strong.size).sum() == 1 + 2 + 3


def test_a_study_tabulates_eigenvalues(drum):
    status, out, _ = drum("study", "--vary", "define.c=1,4", "--jobs", "1", "--set", "solve.tolerance=1e-3")
    rows = list(csv.DictReader((FOLDER / "study.csv").read_text("utf-8-sig").splitlines()))
    table = [[float(row[f"eigenvalues[{k}]"]) for k in range(3)] for row in rows]
    np.testing.assert_allclose(table, np.outer([1, 4], EIGENVALUES), rtol=1e-3)
    assert status == 0 and "frequency 3" in out and (FOLDER / "study.png").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("compare",), "compare is for steady problems"),
        (("solve", "--animate"), "has no 'time'"),
        (("solve", "--view", "gradient"), "not of modes"),
    ],
)
def test_what_modes_cannot_give_is_refused(drum, words, message):
    status, _, err = drum(*words)
    assert status == 2 and message in err and not FOLDER.exists()


def test_a_solid_with_held_walls_shows_the_lobes_inside(drum):
    assert drum("solve", "--set", "domain.box=[[0, 0, 0], [2, 1, 1]]", "--set", "solve.tolerance=0.05").status == 0
    red, _, blue = np.moveaxis(imread(FOLDER / "solution.png")[..., :3], 2, 0)
    assert (red > blue + 0.1).mean() > 0.03 and (blue > red + 0.1).mean() > 0.02
