import json
import re
from pathlib import Path

import numpy as np
import pytest

import ridgepde as rp
from ridgepde.solution.storage import FORMAT_VERSION

FORMATS = Path(__file__).parent / "formats"
FACTS = "unknowns patches error_estimate converged tolerance reason seconds history solver shape"


def reloaded(u, folder):
    u.save(folder / "u.npz")
    loaded = rp.load(folder / "u.npz")
    points = u.domain.mesh.points
    assert [getattr(loaded, name) for name in FACTS.split()] == [getattr(u, name) for name in FACTS.split()]
    assert loaded.domain.summary() == u.domain.summary()
    np.testing.assert_allclose(loaded(points), u(points), rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(loaded.grad(points), u.grad(points), rtol=1e-7, atol=1e-7)
    np.testing.assert_allclose(loaded.integral(), u.integral(), rtol=1e-9)
    return loaded


def test_a_singular_solution_survives_two_round_trips(corner, tmp_path):
    assert reloaded(reloaded(corner, tmp_path), tmp_path).flux("notch") == pytest.approx(-2, rel=1e-7)


def test_curved_cells_and_stresses(root, tmp_path):
    boundary = [rp.Dirichlet(0, tag="left"), rp.Neumann([1, 0], tag="right")]
    domain = rp.Domain.read(root / "meshes/plate-hole.msh")
    plate = rp.Elasticity(domain, young=10, poisson=0.3, plane="stress", boundary=boundary)
    u = plate.solve(space={"resolution": 3})
    loaded, on_hole = reloaded(u, tmp_path), 0.4 * np.array([[np.cos(1), np.sin(1)]])
    np.testing.assert_allclose(loaded.stress(on_hole), u.stress(on_hole), rtol=1e-9)
    np.testing.assert_allclose(loaded.flux("left"), u.flux("left"), rtol=1e-9, atol=1e-9)


def test_a_callable_diffusion_still_gives_fluxes(tmp_path):
    boundary = [rp.Dirichlet(0, tag="xmin"), rp.Dirichlet(1, tag="xmax")]
    problem = rp.Poisson(rp.Domain.box([0, 0], [1, 1]), diffusion=lambda p: np.exp(p[:, 0]), boundary=boundary)
    loaded = reloaded(reloaded(problem.solve(tolerance=1e-7), tmp_path), tmp_path)
    assert loaded.flux("xmax") == pytest.approx(1 / (1 - np.exp(-1)), rel=1e-5)


def test_a_missed_tolerance_stays_missed(corner, tmp_path):
    with pytest.warns(rp.AccuracyWarning):
        u = rp.Poisson(corner.domain, source=1, boundary=[rp.Dirichlet(0)]).solve(tolerance=1e-9, max_unknowns=200)
    assert not reloaded(u, tmp_path).converged


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_file_of_every_version_keeps_its_meaning(version):
    """The problem is in formats/make.py."""
    u = rp.load(FORMATS / f"version-{version}.npz")
    r, angle = np.array([0.95, 1e-3, 0.5]), np.pi * np.array([0.25, 0.5, 0.75])  # the first is in the curved bulge
    points, values = np.c_[r * np.cos(angle), r * np.sin(angle)], r ** (2 / 3) * np.sin(2 * angle / 3)
    np.testing.assert_allclose(u(points, "a"), values, atol=1e-6)
    np.testing.assert_allclose(u(points[2:], "b"), 1 + values[2:], atol=1e-6)
    assert np.isnan(u.grad([[0, 0]])).all()
    assert u.flux("floor") == pytest.approx(-2, rel=1e-5)
    assert u.integral("1") == pytest.approx(2 + 4 / 15, rel=1e-10)
    assert u.converged and u.tolerance == 1e-6


@pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1))
def test_saved_plane_waves_keep_their_meaning(version):
    x = np.array([[0.1, 0.2], [0.75, 0.4]])
    u = rp.load(FORMATS / f"version-{version}-waves.npz")
    np.testing.assert_allclose(u(x), np.sin(12 * x[:, 0]) * np.cos(16 * x[:, 1]), atol=1e-7)


def rewritten(folder, **changes):
    with np.load(FORMATS / "version-1.npz", allow_pickle=False) as archive:
        arrays = {name: changes.get(name, lambda array: array)(archive[name]) for name in archive}
    np.savez(folder / "changed.npz", **arrays)
    return folder / "changed.npz"


def test_a_file_from_the_future_asks_for_an_upgrade(tmp_path):
    with pytest.raises(rp.InputError, match="upgrade"):
        rp.load(rewritten(tmp_path, format_version=lambda _: FORMAT_VERSION + 1))


def without_history(header):
    kept = {name: value for name, value in json.loads(header.tobytes()).items() if name != "history"}
    return np.frombuffer(json.dumps(kept).encode(), np.uint8)


def with_entries(**entries):
    return {"header": lambda old: np.frombuffer(json.dumps(json.loads(old.tobytes()) | entries).encode(), np.uint8)}


@pytest.mark.parametrize(
    "changes",
    [
        {"real": lambda array: array[:-5]},
        {"header": lambda array: array[:-5]},
        {"header": without_history},
        {"whole": lambda array: array.astype(object)},  # needs pickle
        {"format_version": lambda _: 0},
        with_entries(history=[[1, 2]]),
        with_entries(unknowns=None),
        with_entries(laws=[[]]),
    ],
    ids=["short-array", "short-header", "missing-fact", "pickled", "version", "history", "fact", "law"],
)
def test_an_archive_with_wrong_contents_is_refused(tmp_path, changes):
    with pytest.raises(rp.InputError, match="damaged"):
        rp.load(rewritten(tmp_path, **changes))


def test_other_files_are_refused_by_name(tmp_path):
    whole = (FORMATS / "version-1.npz").read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for name, contents in {"empty": b"", "text": b"domain: {}", "half": whole[:middle], "flipped": flipped}.items():
        (tmp_path / name).write_bytes(contents)
    np.save(tmp_path / "array.npy", np.ones(3))
    np.savez(tmp_path / "other.npz", a=np.ones(3))
    for path in [*tmp_path.iterdir(), tmp_path / "missing.npz", tmp_path]:
        with pytest.raises(rp.InputError, match=path.name):
            rp.load(path)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_any_damage_is_refused_or_changes_nothing(tmp_path, version):
    whole, path = (FORMATS / f"version-{version}.npz").read_bytes(), tmp_path / "u.npz"
    expected = rp.load(FORMATS / f"version-{version}.npz")([[0.1, 0.3]])
    # Most bytes are numbers under a checksum, so aim at the headers of the archive and of its arrays.
    marks = [match.start() for match in re.finditer(rb"PK[\x01\x03\x05][\x02\x04\x06]|\x93NUMPY", whole)]
    generator = np.random.default_rng(version)
    for place in np.minimum(generator.choice(marks, 400) + generator.integers(60, size=400), len(whole) - 1):
        byte = whole[place] ^ 1 << generator.integers(8)
        path.write_bytes(whole[:place] + bytes([byte]) + whole[place + 1 :])
        try:
            u = rp.load(path)
        except rp.InputError as error:
            assert "u.npz" in str(error) and "damaged" in str(error)
        else:
            assert u([[0.1, 0.3]]) == expected
