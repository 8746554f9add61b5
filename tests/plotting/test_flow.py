"""Pictures and files of flows, and of solutions that have several fields."""

import json
from dataclasses import replace

import numpy as np
import pytest
import pyvista
import ufl
from matplotlib import colormaps
from PIL import Image
from scipy import ndimage

import ridgepde as rp
from ridgepde.cli import main
from ridgepde.plotting.colouring import colouring_of, has_streamlines, is_displacement
from ridgepde.plotting.flow.drawing import Streams
from ridgepde.plotting.pictures import Renderer
from ridgepde.plotting.scene import UnitScale
from ridgepde.plotting.vtu import to_pyvista
from ridgepde.solution.evolution import Evolution

# Poiseuille's flow: u = (1 − x²) along y, and p = 4 (2 − y).
PIPE = """\
domain: {box: [[0, 0], [1, 2]], axisymmetric: true}
equation: {kind: stokes, viscosity: 1}
boundary:
  - {tag: ymin, pressure: 8}
  - {tag: ymax, pressure: 0}
  - {tag: xmax, dirichlet: [0, 0]}
solve: {tolerance: 1e-2}
"""


@pytest.fixture(scope="module")
def renderer():
    with Renderer() as renderer:
        yield renderer


def channel(speed=1.0, dimension=2):
    """u = 4 speed y (1 − y) along x, and p = 8 speed (1 − x), whose mean is zero."""
    velocity = [f"{4 * speed}*y*(1 - y)", *[0] * (dimension - 1)]
    domain = rp.Domain.box([0] * dimension, [2, 1, 1][:dimension])
    return rp.Stokes(domain, viscosity=1, boundary=[rp.Dirichlet(velocity)]).solve(tolerance=1e-2)


@pytest.fixture(scope="module")
def flow():
    return channel()


def panels(image):
    """The large coloured areas from left to right, each cut out."""
    image = np.asarray(image.convert("RGB")) / 255
    areas = ndimage.label(ndimage.binary_closing(np.ptp(image, axis=2) > 0.1, iterations=4))[0]
    boxes = sorted(ndimage.find_objects(areas), key=lambda box: box[1].start)
    return [image[box] for box in boxes if min(image[box].shape[:2]) > 80]


def shade(panel, x, y):
    """Where on viridis the colour lies at this share of the width and the height."""
    row, column = round((1 - y) * panel.shape[0]), round(x * panel.shape[1])
    colour = np.median(panel[row - 8 : row + 9, column - 8 : column + 9], axis=(0, 1))
    return np.linalg.norm(colormaps["viridis"](np.arange(256))[:, :3] - colour, axis=1).argmin() / 255


def white_lines(pixels):
    """How many cross this row or column."""
    return ndimage.label(pixels[5:-5].min(axis=1) > 0.55)[1]


def streams_of(field):
    frame = UnitScale.around(field.points)
    return Streams(field, frame), frame


def test_streamlines_keep_the_stream_function_and_close_in_each_eddy(sampled):
    def eddies(points):
        x, y = (np.pi * points * [2, 1]).T
        return {"u": 1e-9 * np.c_[np.sin(x) * np.cos(y), -np.cos(x) * np.sin(y)]}

    streams, frame = streams_of(sampled(eddies, [0, 0], [2, 1], count=81))
    levels = [np.sin(np.pi * frame.from_scene(line)).prod(axis=1) for line in streams.lines]
    assert len(levels) > 12 and max(map(np.ptp, levels)) < 5e-3
    for sign in 1, -1:
        innermost = streams.lines[np.argmax([sign * level[0] for level in levels])]
        assert max(sign * level[0] for level in levels) > 0.95
        np.testing.assert_allclose(innermost[0], innermost[-1], atol=1e-9)
    places, along = streams.arrows
    true = eddies(frame.from_scene(places) / [2, 1])["u"]
    assert ((along[:, :2] * true).sum(axis=1) > 0.99 * np.linalg.norm(true, axis=1)).all()


def test_streamlines_in_space_follow_a_helix(sampled):
    def helix(points):
        return {"u": np.c_[0.5 - points[:, 1], points[:, 0] - 0.5, np.full(len(points), 0.2)]}

    streams, frame = streams_of(sampled(helix, [0, 0, 0], [1, 1, 1], count=4))
    assert len(streams.lines) > 8
    for line in streams.lines:
        x, y, z = (frame.from_scene(line) - 0.5).T
        assert np.ptp(np.hypot(x, y)) < 5e-3 and np.ptp(z - 0.2 * np.unwrap(np.arctan2(y, x))) < 5e-3


def test_a_fluid_at_rest_shows_no_pattern_of_its_error():
    tank = rp.Stokes(rp.Domain.box([0, 0], [1, 1]), viscosity=1, source=[0, -1], boundary=[rp.Dirichlet([0, 0])])
    field = tank.solve(tolerance=1e-2).sampled()
    assert colouring_of(field, "solution").fractions.max() < 0.3 and not streams_of(field)[0].lines


def test_a_pressure_s_bar_leaves_out_a_singularity_but_not_a_narrow_bump(sampled):
    field = sampled(lambda points: {"u": points}, [0, 0], [1, 1], count=41)
    field = replace(field, points=field.points**4)  # graded, as patches are
    radius = np.linalg.norm(field.points, axis=1) + 1e-6
    singular, bump = (
        colouring_of(replace(field, point_data={"pressure": values}), "pressure")
        for values in (1 / radius, np.exp(-((radius / 0.05) ** 2)))
    )
    # 1/r passes 6.27 on 2% of the square.
    assert singular.is_clipped and singular.limits[1] == pytest.approx(6.27, rel=0.1)
    assert not bump.is_clipped and bump.limits[1] == pytest.approx(1)


def test_the_command_draws_the_speed_and_the_pressure(tmp_path, capfd):
    (file := tmp_path / "pipe.yaml").write_text(PIPE + "report: {inlet: {value: [0.5, 0], of: p}}")
    assert main(["solve", str(file), "--out", str(tmp_path)]) == 0
    assert "in the velocity" in capfd.readouterr().out
    assert json.loads((tmp_path / "result.json").read_text())["report"]["inlet"] == pytest.approx(8, abs=0.1)
    (speed,), (pressure,) = (panels(Image.open(tmp_path / f"{name}.png")) for name in ("solution", "pressure"))
    for x, y in (0.2, 0.3), (0.5, 0.8), (0.8, 0.55):
        assert shade(speed, x, y) == pytest.approx(1 - x**2, abs=0.04)
        assert shade(pressure, x, y) == pytest.approx(1 - y, abs=0.04)
    assert white_lines(speed[len(speed) // 2]) >= 8
    grid = pyvista.read(tmp_path / "solution.vtu")
    x, y, _ = grid.points.T
    np.testing.assert_allclose(grid["velocity"], np.c_[0 * x, 1 - x**2, 0 * x], atol=2e-2)
    np.testing.assert_allclose(grid["pressure"], 4 * (2 - y), atol=0.1)

    # The old picture goes with its solution, and a profile may take its name.
    file.write_text(PIPE + "report: {pressure: {line: [[0, 0], [0, 2]], of: p}}")
    assert main(["solve", str(file), "--out", str(tmp_path), "--no-plot"]) == 0
    assert (tmp_path / "pressure.csv").exists() and not list(tmp_path.glob("*.png"))


def test_a_saved_flow_draws_the_same(flow, renderer, tmp_path):
    flow.save(tmp_path / "flow.npz")
    for name, each in ("a.png", flow), ("b.png", rp.load(tmp_path / "flow.npz")):
        renderer.draw(each.pictured(["solution"])["solution"], tmp_path / name)
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()
    assert white_lines(panels(Image.open(tmp_path / "a.png"))[0][:, 200]) >= 8


def test_a_flow_in_space_has_tubes_along_it(renderer, tmp_path):
    field = channel(dimension=3).pictured(["solution"])["solution"]
    streams, frame = streams_of(field)
    spans = np.array([np.ptp(frame.from_scene(line), axis=0) for line in streams.lines])
    assert len(spans) > 5 and (spans[:, 0] > 1.7).all() and (spans[:, 1:] < 0.03).all()
    renderer.draw(field, tmp_path / "u.png")
    image = np.asarray(Image.open(tmp_path / "u.png").convert("RGB")) / 255
    left = np.ptp(image[:, : image.shape[1] // 3], axis=2) > 0.2
    assert 0.01 < left.mean() < 0.2  # tubes, where a coloured surface would fill half of it


def test_a_flow_in_time_has_one_scale_and_a_grid_for_each_time(flow, renderer, tmp_path):
    facts = {name: getattr(flow, name) for name in ("unknowns", "error_estimate", "tolerance", "reason", "seconds")}
    evolution = Evolution([1, 2], [channel(0.5), flow], history=(), solver={}, **facts)
    renderer.animate(evolution.frames(), tmp_path / "u.gif")
    evolution.write_vtu(tmp_path / "u.pvd")
    film, reader = Image.open(tmp_path / "u.gif"), pyvista.get_reader(tmp_path / "u.pvd")
    for number, speed in enumerate([0.5, 1]):
        film.seek(number)
        assert shade(panels(film)[0], 0.5, 0.25) == pytest.approx(0.75 * speed, abs=0.08)
        reader.set_active_time_point(number)
        grid = reader.read()[0]
        assert grid["velocity"].max() == pytest.approx(speed, abs=0.02)
        np.testing.assert_allclose(grid["pressure"], 8 * speed * (1 - grid.points[:, 0]), atol=0.2)


def test_the_pressure_of_a_flow_is_a_solution_of_its_own(flow, tmp_path):
    pressure = flow.split()[1]
    grid = pressure.to_pyvista()
    np.testing.assert_allclose(grid["p"], 8 * (1 - grid.points[:, 0]), atol=0.2)
    assert colouring_of(pressure.sampled(), "solution").limits == pytest.approx((-8, 8), abs=0.2)
    with pytest.raises(rp.InputError, match="one real vector field"):
        pressure.plot(tmp_path / "p.png", "streamlines")
    with pytest.raises(rp.InputError, match="has no pressure"):
        pressure.plot(tmp_path / "p.png", "pressure")


def test_several_fields_have_an_array_and_a_panel_each(sampled, renderer, tmp_path):
    def three(points):
        x, y = points.T
        return {"u": np.c_[x, 0 * x, 1e-6 * y, np.outer(1 - x, [1, 2, 3, 4])]}

    field = replace(sampled(three, [0, 0], [1, 1]), parts={"field_0": (2,), "field_1": (), "field_2": (2, 2)})
    grid, (x, y) = to_pyvista(field), field.points.T
    np.testing.assert_array_equal(grid["field_0"], np.outer(x, [1, 0, 0]))
    np.testing.assert_array_equal(grid["field_1"], 1e-6 * y)
    np.testing.assert_array_equal(grid["field_2"], np.outer(1 - x, [1, 2, 0, 3, 4, 0, 0, 0, 0]))
    renderer.draw(field, tmp_path / "u.png")
    shades = sorted(shade(panel, 0.25, 0.55) for panel in panels(Image.open(tmp_path / "u.png")))
    assert shades == pytest.approx([0.25, 0.55, 0.75], abs=0.04)


def test_rubber_is_drawn_as_a_solid():
    held = [rp.Dirichlet(["x/10", "-y/10"], tag="xmin"), rp.Neumann([0.4, 0], tag="xmax")]
    block = rp.Elasticity(rp.Domain.box([0, 0], [1, 1]), young=3, poisson=0.5, plane="strain", boundary=held)
    field = block.solve(tolerance=1e-2).sampled()
    assert is_displacement(field) and not has_streamlines(field, "solution")
    assert colouring_of(field, "solution").label == "von Mises stress"
    np.testing.assert_allclose(to_pyvista(field)["pressure"], -0.2, atol=5e-3)


def test_a_mixed_form_writes_each_field_whole_and_split():
    domain = rp.Domain.box([0, 0], [2, 1])
    space = rp.MixedSpace(rp.RidgeSpace(domain, shape=(2,)), rp.RidgeSpace(domain))
    (u, p), (v, q) = ufl.TrialFunctions(space), ufl.TestFunctions(space)
    form = (ufl.inner(ufl.grad(u), ufl.grad(v)) - p * ufl.div(v) - q * ufl.div(u)) * ufl.dx
    solution = rp.solve(form == v[1] * ufl.dx, [rp.Dirichlet(["y*(1 - y)", 0], field=0)], tolerance=1e-2)
    whole, velocity, pressure = (each.to_pyvista() for each in (solution, *solution.split()))
    x, y, _ = whole.points.T
    for grid in whole, velocity:
        np.testing.assert_allclose(grid["field_0"], np.outer(y * (1 - y), [1, 0, 0]), atol=5e-3)
    for grid in whole, pressure:
        np.testing.assert_allclose(grid["field_1"], 1.5 - 2 * x + y, atol=5e-2)
