"""What the commands make of a complex problem."""

import json
from pathlib import Path

import meshio
import numpy as np
import pytest

import ridgepde as rp
from ridgepde.plotting.colouring import colouring_of

WAVE = """\
domain: {box: [[0, 0], [1, 0.5]]}
define: {k: 4}
exact: (1 + y)*exp(1j*k*x)
equation: {kind: helmholtz, wavenumber: k}
boundary: [{dirichlet: exact}]
solve: {tolerance: 1e-6}
report:
  end: {value: [0.9, 0]}
  cut: {line: [[0, 0], [1, 0]]}
"""


@pytest.fixture
def wave(tmp_path):
    (tmp_path / "wave.yaml").write_text(WAVE)
    return tmp_path / "wave.yaml"


def test_the_files_hold_both_parts(ridgepde, wave):
    done = ridgepde("solve", wave, "--out", "out", "--json", "--view", "phase")
    assert done.status == 0
    assert json.loads(done.out)["report"]["end"] == pytest.approx({"real": np.cos(3.6), "imag": np.sin(3.6)}, abs=1e-5)
    grid = meshio.read("out/solution.vtu")
    (x, y, _), data = grid.points.T, grid.point_data
    known = (1 + y) * np.exp(4j * x)
    np.testing.assert_allclose(data["u_real"] + 1j * data["u_imag"], known, atol=1e-4)
    np.testing.assert_allclose(data["u_abs"] * np.exp(1j * data["u_arg"]), known, atol=1e-4)
    np.testing.assert_allclose(data["gradient_imag"][:, 0], 4 * known.real, atol=1e-2)
    table = np.genfromtxt("out/cut.csv", delimiter=",", names=True)
    np.testing.assert_allclose(table["u_real"] + 1j * table["u_imag"], np.exp(4j * table["x"]), atol=1e-4)
    pictures = {path.stem: path.read_bytes() for path in Path("out").glob("*.png")}
    assert set(pictures) == {"solution", "modulus", "phase", "cut"} and len(set(pictures.values())) == 4
    assert ridgepde("solve", wave, "--out", "out", "--no-plot", "--set", "exact=cos(k*x)").status == 0
    assert not list(Path("out").glob("*.png"))


def test_each_view_shows_its_part(wave):
    field = rp.read_problem(wave).solve().sampled()
    known = (1 + field.points[:, 1]) * np.exp(4j * field.points[:, 0])
    for view, part in {"solution": np.real, "imaginary": np.imag, "modulus": np.abs}.items():
        np.testing.assert_allclose(colouring_of(field, view).values, part(known), atol=1e-4)
    np.testing.assert_allclose(np.exp(1j * colouring_of(field, "phase").values), known / abs(known), atol=1e-4)


def test_what_is_refused(ridgepde, wave):
    for words, message in (
        (["solve", "bar.yaml", "--view", "modulus"], "this one is real"),
        (["solve", wave, "--set", "report.phase={line: [[0, 0], [1, 0]]}"], "would overwrite a picture"),
        (["compare", wave], "compare is for real problems"),
    ):
        done = ridgepde(*words)
        assert done.status == 2 and message in done.err
