"""Pictures and VTU files of real solutions."""

from dataclasses import replace
from pathlib import Path

import meshio
import numpy as np
import pytest
import pyvista
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from scipy import ndimage

import ridgepde as rp
from ridgepde.cli.outputs import Outputs
from ridgepde.mesh.simplices import measures
from ridgepde.plotting import marks
from ridgepde.plotting.colouring import colouring_of
from ridgepde.plotting.field import KEPT, REMOVED, SECTION, Peak
from ridgepde.plotting.pictures import Renderer
from ridgepde.solution.sampling import volume
from ridgepde.solution.sampling.surface import for_views
from ridgepde.spaces.condensation import ridge_fit

MESHES = Path(__file__).parents[2] / "meshes"


@pytest.fixture(scope="module")
def renderer():
    with Renderer() as renderer:
        yield renderer


def bent_bar(**keywords):
    """Its only stress is sxx = x + 2y + z, so the peak is 8 at the corner (3, 2, 1)."""
    exact = ["x^2/2 + 2*x*y + x*z", "-x^2", "-x^2/2"]
    return rp.Elasticity(
        rp.Domain.box([0, 0, 0], [3, 2, 1]),
        young=1,
        poisson=0,
        source=[-1, 0, 0],
        boundary=[rp.Dirichlet(exact)],
        tolerance=1e-4,
        **keywords,
    )


@pytest.fixture(scope="module")
def bar():
    problem = bent_bar(report={"top": {"max": "von_mises"}})
    return problem, problem.solve()


@pytest.fixture(scope="module")
def bracket():
    """A linear u on curved cells."""
    problem = rp.Poisson(rp.Domain.read(MESHES / "bracket.msh"), boundary=[rp.Dirichlet("x + 2*y - z")])
    return problem.solve(tolerance=1e-2)


def test_the_marker_is_at_the_known_peak(renderer, bar, tmp_path):
    field = bar[1].pictured(["solution"])["solution"]
    [peak] = field.peaks
    assert peak.value == pytest.approx(8, abs=1e-2) and marks.label_of(peak, 3).endswith(" at (3, 2, 1)")
    assert marks.label_of(peak, 3).startswith("top: ") and "±" in marks.label_of(peak, 3)
    colouring = colouring_of(field, "solution")
    assert colouring.limits == (0, peak.value) and not colouring.is_clipped

    renderer.draw(field, tmp_path / "u.png")
    image = imread(tmp_path / "u.png")[..., :3]
    rings = ndimage.label(np.abs(image - to_rgb(marks.COLOUR)).max(axis=2) < 0.1)[0]
    whole = min(ndimage.find_objects(rings), key=lambda box: (box[0].start > 0.85 * len(image), box[1].start))
    inside = image[whole]
    assert ((inside[..., 1] > 0.65) & (inside[..., 2] < 0.2)).sum() > 30  # the top of the colour map


def test_a_peak_that_no_report_read_has_no_bar(bar, tmp_path):
    problem, solution = bar
    solution.save(tmp_path / "u.npz")
    saved = rp.load(tmp_path / "u.npz")
    [peak] = saved.pictured(["solution"])["solution"].peaks
    assert marks.label_of(peak, 3) == "largest sampled value: 8 at (3, 2, 1)"
    [peak] = Outputs(Path(), problem, saved, {}).pictured(["solution"])["solution"].peaks
    assert marks.label_of(peak, 3) == "peak: 8 at (3, 2, 1)"


def test_the_edge_of_a_clamp_is_called_singular():
    boundary = [rp.Dirichlet([0, 0], where="x < 1e-9"), rp.Neumann([0, -1], where="x > 2 - 1e-9")]
    problem = rp.Elasticity(rp.Domain.box([0, 0], [2, 1]), young=1, poisson=0.3, plane="strain", boundary=boundary)
    solution = problem.solve(tolerance=1e-2, formulation="least-squares")
    field = Outputs(Path(), problem, solution, {}).pictured(["solution"])["solution"]
    [peak] = field.peaks
    assert marks.label_of(peak, 2).startswith(("singular at (0, 0)", "singular at (0, 1)"))
    assert colouring_of(field, "solution").is_clipped


def test_the_colour_bar_reaches_a_reported_peak_however_sharp(sampled):
    field = sampled(lambda p: {"u": p, "von_mises": np.where(p.any(axis=1), 1.0, 9)}, [0, 0], [1, 1], count=41)
    assert colouring_of(field, "solution").limits == (0, 1)
    colouring = colouring_of(replace(field, peaks=(Peak(np.zeros(2), 9.5, 0.1, "notch"),)), "solution")
    assert colouring.limits == (0, 9.5) and colouring.is_clipped  # it may be higher elsewhere


@pytest.mark.parametrize("view", ["solution", "patches"])
def test_the_surface_and_the_opened_solid_have_no_holes(bracket, view):
    field = bracket.pictured([view])[view]
    side, corners = field.cell_data["side"], field.points[field.cells]
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
    areas *= np.sign((areas * field.normals[field.cells].sum(axis=1)).sum(axis=1, keepdims=True))
    is_outer, total = side != SECTION, bracket.domain.boundary_measure
    assert measures(corners[is_outer]).sum() == pytest.approx(total, rel=5e-4)
    assert (areas * corners[:, 0])[is_outer].sum() / 3 == pytest.approx(bracket.domain.measure, rel=5e-4)
    for is_shown in (is_outer, side != REMOVED):
        assert np.abs(areas[is_shown].sum(axis=0)).max() < 1e-5 * total
    assert (side == KEPT).any() and measures(corners[side == SECTION]).sum() > 100


def test_jumps_between_patches_are_spread_and_nothing_else_changes(bracket):
    field = bracket.pictured(["solution"])["solution"]
    np.testing.assert_allclose(field.point_data["u"], field.points @ [1, 2, -1], atol=1e-3)

    def lifted(piece, height):
        function = piece.function
        at = piece.rule(piece.interior[np.arange(0, len(piece.cells), len(piece.cells) // 50 + 1)])
        one = ridge_fit(function.space, at, np.ones((len(at), 1))).coefficients
        return replace(piece, function=replace(function, coefficients=function.coefficients + height * one))

    pieces = [lifted(piece, k % 2) for k, piece in enumerate(bracket.piecewise.pieces)]
    field = for_views(replace(bracket.piecewise, pieces=pieces), ["solution"], None, ())["solution"]
    lifts = field.point_data["u"] - field.points @ [1, 2, -1]
    assert np.ptp(lifts) > 0.99 and np.quantile(np.ptp(lifts[field.cells], axis=1), 0.995) < 0.5


@pytest.mark.parametrize("most_simplices", [volume.MOST_SIMPLICES, 0])
def test_the_vtu_file_of_a_part_is_small_and_fills_it(bracket, tmp_path, monkeypatch, most_simplices):
    monkeypatch.setattr(volume, "MOST_SIMPLICES", most_simplices)
    bracket.write_vtu(tmp_path / "u.vtu")
    assert (tmp_path / "u.vtu").stat().st_size < 4e6
    grid = pyvista.read(tmp_path / "u.vtu")
    assert (grid.n_cells == len(bracket.domain.mesh.cells)) == (not most_simplices)
    assert grid.volume == pytest.approx(bracket.domain.measure, rel=5e-3)
    np.testing.assert_allclose(grid["u"], grid.points @ [1, 2, -1], atol=1e-3)
    mesh = meshio.read(tmp_path / "u.vtu")
    assert (set(mesh.point_data), set(mesh.cell_data)) == ({"u", "gradient", "flux"}, {"patch", "material"})


def test_patches_that_part_when_displaced_leave_no_specks(renderer, sampled, tmp_path):
    field = sampled(lambda p: {"u": p}, [0, 0], [1, 1], count=9)
    points = field.points[field.cells].reshape(-1, 2)
    u = 0.1 * points + 4e-4 * np.random.default_rng(0).random(points.shape)
    data = {"u": u, "von_mises": np.where(points.any(axis=1), 0.1, 1)}
    field = replace(
        field, points=points, cells=np.arange(len(points)).reshape(-1, 3), point_data=data, outline=field.seams
    )
    renderer.draw(field, tmp_path / "u.png")
    middle = imread(tmp_path / "u.png")[300:800, 500:1000, :3]
    assert np.ptp(middle, axis=(0, 1)).max() < 0.05
