"""Saved evolutions and modes. Their problems are in formats/make.py."""

import json
from pathlib import Path

import numpy as np
import pytest

import ridgepde as rp
from ridgepde.solution.evolution import Evolution
from ridgepde.solution.storage import FORMAT_VERSION

FORMATS = Path(__file__).parent / "formats"
X = np.array([[0.3, 0.1], [1.2, 0.4], [2.5, 0.2]])
every_version = pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))


@every_version
def test_saved_modes_keep_their_meaning(version, tmp_path):
    rp.load(FORMATS / f"version-{version}-modes.npz").save(tmp_path / "again.npz")
    modes = rp.load(tmp_path / "again.npz")
    assert modes.converged and (np.abs(modes.eigenvalues - [1, 4, 9]) <= modes.eigenvalue_errors).all()
    np.testing.assert_allclose(2 * np.pi * modes.frequencies, [1, 2, 3], rtol=1e-4)
    for k, mode in enumerate(modes, 1):
        np.testing.assert_allclose(mode(X) / mode(X[:1]), np.sin(k * X[:, 0]) / np.sin(k * X[0, 0]), rtol=2e-2)


@every_version
def test_a_saved_evolution_keeps_its_meaning(version, tmp_path):
    rp.load(FORMATS / f"version-{version}-time.npz").save(tmp_path / "again.npz")
    history = rp.load(tmp_path / "again.npz")
    assert history.converged and history.times.tolist() == [0, 0.5, 1] and (history(X) == history.at(1)(X)).all()
    for t in history.times:
        np.testing.assert_allclose(history.at(t)(X), np.exp(-t) * np.sin(X[:, 0]), rtol=1e-3)
        flux = history.at(t).output("flux", X)[:, 0]
        np.testing.assert_allclose(flux, (1 + t) * np.exp(-t) * np.cos(X[:, 0]), rtol=1e-2)


def test_a_further_time_on_the_same_patches_adds_little(root, tmp_path):
    domain = rp.Domain.read(root / "meshes/plate-hole.msh")
    problems = [rp.Poisson(domain, source=k, boundary=[rp.Dirichlet(0)]) for k in range(1, 6)]
    states = [problem.solve(space={"resolution": 3}) for problem in problems]
    facts = {name: value for name, value in states[0].saved().facts.items() if name != "history"}
    states[0].save(tmp_path / "one.npz")
    Evolution(range(5), states, history=(), **facts).save(tmp_path / "five.npz")
    assert (tmp_path / "five.npz").stat().st_size < 1.5 * (tmp_path / "one.npz").stat().st_size
    points = domain.mesh.points
    for state, loaded in zip(states, rp.load(tmp_path / "five.npz").states, strict=True):
        np.testing.assert_allclose(loaded(points), state(points), atol=1e-12)


def test_labels_that_do_not_match_the_states_are_damage(tmp_path):
    with np.load(FORMATS / "version-2-modes.npz") as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    header["states"].pop()
    np.savez(tmp_path / "short.npz", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(rp.InputError, match="damaged"):
        rp.load(tmp_path / "short.npz")
