from pathlib import Path

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.image import imread
from scipy import ndimage

from ridgepde.errors import InputError
from ridgepde.mesh.domain import Domain
from ridgepde.plotting.colouring import colouring_of, magnification
from ridgepde.plotting.pictures import Renderer, RenderingError, draw, show
from ridgepde.plotting.tags import TaggedMesh

MESHES = Path(__file__).parents[2] / "meshes"


@pytest.fixture(scope="module")
def renderer():
    with Renderer() as renderer:
        yield renderer


def coloured_areas(path):
    """The image, and the masks of its large coloured areas from left to right: the panels, and then the bar."""
    image = imread(path)[..., :3]
    areas, count = ndimage.label(ndimage.binary_closing(np.ptp(image, axis=2) > 0.1, iterations=3))
    masks = [areas == area for area in np.flatnonzero(np.bincount(areas.ravel(), minlength=count)[1:] > 5000) + 1]
    return image, sorted(masks, key=lambda mask: mask.any(axis=0).argmax())


def ramp(points):
    return {"u": 300 + points[:, 0] + 3 * points[:, 1]}


@pytest.mark.parametrize(
    ("lower", "upper", "aspect"),
    [([0, 0], [2, 1], 2), ([1e6, -1e6], [1e6 + 1e-2, -1e6 + 3e-2], 1 / 3), ([0, 0], [1e-6, 1e-10], 4)],
)
def test_a_plane_domain_has_its_shape_and_colours_at_any_scale(renderer, sampled, tmp_path, lower, upper, aspect):
    renderer.draw(sampled(ramp, lower, upper, notched=True), tmp_path / "u.png", title="$5 & _more")
    image, (domain, _) = coloured_areas(tmp_path / "u.png")
    box = ndimage.find_objects(domain.astype(int))[0]
    height, width = domain[box].shape
    assert width / height == pytest.approx(aspect, rel=0.02)
    assert domain[box].mean() == pytest.approx(0.75, abs=0.01)
    for x, y in [(0.1, 0.1), (0.9, 0.3), (0.3, 0.9)]:
        row, column = round((1 - y) * height), round(x * width)
        colour = np.median(image[box][row - 6 : row + 7, column - 6 : column + 7], axis=(0, 1))
        np.testing.assert_allclose(colour, colormaps["viridis"]((x + 3 * y) / 3.5)[:3], atol=0.03)


def test_the_cut_of_a_solid_shows_what_its_surface_hides(renderer, sampled, tmp_path):
    field = sampled(lambda p: {"u": np.sin(np.pi * p).prod(axis=1)}, [0, 0, 0], [1, 1, 1], count=9)
    renderer.draw(field, tmp_path / "u.png")
    image, (surface, cut, _) = coloured_areas(tmp_path / "u.png")
    is_yellow = (image[..., 1] > 0.6) & (image[..., 2] < 0.3)
    assert is_yellow[cut].sum() > 1000 and is_yellow[surface].sum() == 0


def test_a_displacement_deforms_the_shape(renderer, sampled, tmp_path):
    field = sampled(lambda p: {"u": 1e-7 * p * [0.9, 0], "von_mises": 1 + p[:, 0]}, [0, 0], [1, 1])
    assert magnification(field) == 1e6
    renderer.draw(field, tmp_path / "u.png")
    domain = coloured_areas(tmp_path / "u.png")[1][0]
    assert domain.any(axis=0).sum() / domain.any(axis=1).sum() == pytest.approx(1.09, abs=0.01)


def test_a_singular_peak_does_not_take_the_colour_bar(sampled):
    def singular(points):
        radius = np.linalg.norm(points, axis=1, keepdims=True)
        return {"u": points[:, 0], "gradient": points / np.where(radius > 0, radius, np.nan) ** 2}

    colouring = colouring_of(sampled(singular, [0, 0], [1, 1], count=101), "gradient")
    # 1/r passes r0 on an area of π/(4 r0²), which is the hidden 0.5% for r0 = 12.5.
    assert colouring.is_clipped and colouring.limits[1] == pytest.approx(12.5, rel=0.15)
    assert np.isfinite(colouring.values).all()


def test_a_spike_in_the_error_leaves_the_rest_visible(sampled):
    field = sampled(lambda p: {"error": np.where(p.any(axis=1), p[:, 0] - 1, 50)}, [0, 0], [1, 1], count=41)
    colouring = colouring_of(field, "error")
    assert colouring.is_clipped and colouring.limits == (-1, 1)
    np.testing.assert_array_equal(colouring.values, field.point_data["error"].clip(-1, 1))


def test_signed_fields_are_coloured_about_zero_and_constant_ones_evenly(sampled):
    assert colouring_of(sampled(lambda p: {"u": 3 * p[:, 0] - 1}, [0, 0], [1, 1]), "solution").limits == (-2, 2)
    constant = colouring_of(sampled(lambda p: {"u": 5 + 1e-12 * p[:, 0]}, [0, 0], [1, 1]), "solution")
    assert np.ptp(constant.fractions) < 1e-9 and not constant.has_contours


@pytest.mark.parametrize("view", ["solution", "patches", "error", "gradient"])
def test_a_field_of_zeros_has_every_view(renderer, sampled, tmp_path, view):
    field = sampled(lambda p: {"u": 0 * p, "gradient": 0 * p, "error": 0 * p, "von_mises": 0 * p[:, 0]}, [0, 0], [1, 1])
    renderer.draw(field, tmp_path / "u.png", view)
    assert (imread(tmp_path / "u.png")[..., :3].min(axis=2) < 0.9).mean() > 0.3


def test_tags_are_drawn_in_proportion_and_named_literally(renderer, tmp_path):
    tagged = TaggedMesh.of(Domain.read(MESHES / "disc-inclusion.msh"))
    tagged.boundaries[0] = (r"_$\bad{$", tagged.boundaries[0][1])
    renderer.run("draw_tags", tagged, tmp_path / "tags.png")
    image = imread(tmp_path / "tags.png")[..., :3]
    inner, outer = ((np.abs(image - colormaps["Set3"](row)[:3]).max(axis=2) < 0.12).sum() for row in (0, 1))
    assert inner / (inner + outer) == pytest.approx(np.pi / 16, rel=0.1)


def test_each_side_of_a_solid_is_seen(renderer, tmp_path):
    renderer.run("draw_tags", TaggedMesh.of(Domain.box([0, 0, 0], [1, 1, 1])), tmp_path / "tags.png")
    pixels = imread(tmp_path / "tags.png")[::4, ::4, :3].reshape(-1, 3) + 1e-6
    for row in range(6):
        hue = np.array(colormaps["tab10"](row)[:3])
        cosines = pixels @ hue / np.linalg.norm(pixels, axis=1) / np.linalg.norm(hue)
        assert (cosines > 0.9995).mean() > 0.01


def test_curved_facets_are_drawn_curved():
    domain = Domain.read(MESHES / "disc-inclusion.msh")
    is_inner = np.isin(np.arange(len(domain.mesh.cells)), domain.cells_in("inner"))
    tagged = TaggedMesh.of(domain)
    segments = tagged.facet_shapes(tagged.skin(is_inner))
    assert len(segments) == 4 * len(tagged.skin(is_inner))
    np.testing.assert_allclose(np.linalg.norm(segments, axis=2), 0.5, rtol=2e-5)


def test_a_renderer_that_dies_says_what_to_install_and_keeps_the_old_picture(sampled, tmp_path):
    (tmp_path / "u.png").write_text("old")
    with Renderer() as renderer, pytest.raises(RenderingError, match=r"\.png: no picture.*mesalib"):
        renderer.start().kill()
        renderer.draw(sampled(ramp, [0, 0], [1, 1]), tmp_path / "u.png")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_window_opens_on_planes_and_solids(sampled, monkeypatch):
    monkeypatch.setenv("PYVISTA_OFF_SCREEN", "true")  # it is rendered, and closes at once
    with Renderer() as renderer:
        for dimension, view in [(2, "solution"), (2, "patches"), (3, "solution")]:
            renderer.run("show_field", sampled(ramp, [0] * dimension, [1] * dimension, count=3), view)
        with pytest.raises(RenderingError, match="gradient"):  # the child's failures do reach us
            renderer.run("show_field", sampled(ramp, [0, 0], [1, 1], count=3), "gradient")


def test_what_cannot_be_drawn_is_refused(sampled, tmp_path, monkeypatch):
    field = sampled(ramp, [0, 0], [1, 1])
    for name, view, words in [("u.png", "error", "exact"), ("u.png", "mesh", "choices"), ("u.txt", "solution", ".png")]:
        with pytest.raises(InputError, match=words):
            draw(field, tmp_path / name, view)
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("os.environ", {})
    with pytest.raises(RenderingError, match="no display"):
        show(field)
