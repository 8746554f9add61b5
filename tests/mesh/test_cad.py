"""CAD files that Gmsh writes here, against closed forms."""

import json
from math import pi

import gmsh
import numpy as np
import pytest

import ridgepde as rp
from ridgepde.cli import main
from ridgepde.mesh import cad

STACK = "Box(1) = {0, 0, 0, 2, 2, 1}; Box(2) = {0, 0, 1, 2, 2, 1}; Cylinder(3) = {1, 1, 2, 0, 0, 1, 0.5};"
HOLLOW = "Sphere(1) = {0, 0, 0, 2}; Sphere(2) = {0, 0, 0, 1}; BooleanDifference{Volume{1}; Delete;}{Volume{2}; Delete;}"


@pytest.fixture
def written(tmp_path):
    """Writes the shape of a script. Gmsh's session stays open, as a user's might."""
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    gmsh.option.setNumber("General.Terminal", 0)

    def write(script, name):
        (tmp_path / "shape.geo").write_text(f'SetFactory("OpenCASCADE");\n{script}\n')
        gmsh.clear()
        gmsh.open(str(tmp_path / "shape.geo"))
        gmsh.write(str(tmp_path / name))
        return tmp_path / name

    yield write
    gmsh.finalize()


@pytest.mark.parametrize("suffix", ["step", "iges"])
def test_solids_are_joined_and_keep_the_numbers_that_gmsh_gives_on_opening(written, capfd, suffix):
    path = written(STACK, f"stack.{suffix}")
    gmsh.clear()
    gmsh.open(str(path))
    areas = {str(number): gmsh.model.occ.getMass(2, number) for _, number in gmsh.model.getEntities(2)}
    capfd.readouterr()
    summary = rp.Domain.read(path).summary()
    assert capfd.readouterr() == ("", "")
    assert len(gmsh.model.getEntities(2)) == 15 and not len(gmsh.model.mesh.getNodes()[0])
    assert summary["boundaries"] == pytest.approx(areas, rel=1e-5)
    assert summary["regions"] == pytest.approx({"1": 4, "2": 4, "3": pi / 4}, rel=1e-5)
    assert summary["boundary_measure"] == pytest.approx(24 + pi, rel=1e-6)
    assert not summary["warnings"]


def test_loose_spheres_are_sewn_round_a_cavity_and_the_gaps_are_the_true_ones(written):
    domain = rp.Domain.read(written(HOLLOW, "hollow.iges"), tolerance=1e-2, scale=1e-3)
    assert domain.measure == pytest.approx(28 * pi / 3 * 1e-9, rel=2e-5)
    mesh, facets = domain.mesh, domain.facets_in(1)
    x = (np.random.default_rng(0).dirichlet([1, 1, 1], 50) @ mesh.points[mesh.facets[facets]]).reshape(-1, 3)
    x += mesh.geometry_map(mesh.map_rows[mesh.facet_cells[facets, 0]].repeat(50), x)[0]
    gap = np.abs(np.linalg.norm(x, axis=1) - 2e-3).max()
    assert 0.5 * gap < domain.gaps.distances[facets].max() < 2 * gap


def test_a_tolerance_beyond_the_cells_is_reported_and_a_problem_file_gets_closer_ones(written, tmp_path):
    path = written("Sphere(1) = {0, 0, 0, 1};", "ball.brep")
    data = {"source": 6, "boundary": [rp.Dirichlet(0, tag=1)], "report": {"total": {"integral": "u"}}}
    problem = rp.Poisson(rp.Domain.read(path, tolerance=1e-2), exact="1 - x^2 - y^2 - z^2", **data)
    with pytest.warns(rp.AccuracyWarning, match="true shape"):
        solution = problem.solve(tolerance=1e-5)
    assert solution.status == "geometry"
    assert 1e-6 < problem.errors(solution)["l2"] < solution.error_estimate < 3e-4
    assert abs(problem.report(solution)["total"] - 8 * pi / 15) < problem.report_errors(solution)["total"]

    (tmp_path / "ball.yaml").write_text(
        "{domain: {cad: ball.brep}, report: {total: {integral: u}}, equation: {kind: poisson, source: 6},"
        " boundary: [{dirichlet: 0}], solve: {tolerance: 1e-5}}"
    )
    problem = rp.read_problem(tmp_path / "ball.yaml")
    solution = problem.solve()
    assert solution.converged
    assert abs(problem.report(solution)["total"] - 8 * pi / 15) < problem.report_errors(solution)["total"]


def test_a_thin_curved_wall_keeps_its_volume(written):
    script = "Cylinder(1) = {0, 0, 0, 0, 0, 9, 20}; Cylinder(2) = {0, 0, 0, 0, 0, 9, 19.5};"
    path = written(script + "BooleanDifference{Volume{1}; Delete;}{Volume{2}; Delete;}", "pipe.step")
    assert rp.Domain.read(path).measure == pytest.approx(9 * pi * (20**2 - 19.5**2), rel=1e-5)


@pytest.mark.parametrize("formulation", ["variational", "least-squares"])
def test_a_plane_face_is_revolved_and_scaled(written, formulation):
    script = "Disk(1) = {0, 0, 0, 5}; Rectangle(2) = {0, -9, 0, 9, 18};"
    path = written(script + "BooleanIntersection{Surface{1}; Delete;}{Surface{2}; Delete;}", "half.step")
    ball = rp.Domain.read(path, scale=0.2, axisymmetric=True)
    arcs = [each.number for each in ball.boundaries if not each.note.startswith("line")]
    problem = rp.Poisson(ball, source=6, boundary=[rp.Dirichlet(0, tag=arcs)], report={"total": {"integral": "u"}})
    solution = problem.solve(formulation=formulation)
    assert solution.converged
    assert abs(problem.report(solution)["total"] - 8 * pi / 15) < problem.report_errors(solution)["total"] < 2e-6


def test_a_shallow_notch_in_a_cad_face_is_no_kink_of_its_cells(written):
    lobes = "Disk(1) = {-0.05, 0, 0, 1}; Disk(2) = {0.05, 0, 0, 1};"
    domain = rp.Domain.read(written(lobes + "BooleanUnion{Surface{1}; Delete;}{Surface{2}; Delete;}", "lobes.brep"))
    problem = rp.Poisson(domain, source=1, boundary=[rp.Dirichlet(0)], report={"peak": {"max": "u_y"}})
    with pytest.warns(rp.AccuracyWarning, match="infinite"):
        assert problem.report(problem.solve(tolerance=1e-2))["peak"] is None


def test_the_faces_are_listed_and_drawn_and_a_missing_tag_lists_them(root, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    assert main(["mesh", str(root / "meshes/bolted-bracket.step"), "--json", "--plot"]) == 0
    summary = json.loads(capfd.readouterr().out)
    assert summary["descriptions"]["boundaries"]["10"] == "cylinder at (4, 30, 45)"
    assert summary["boundaries"]["10"] == pytest.approx(72 * pi, rel=1e-6)
    assert not summary["warnings"] and (tmp_path / "tags.png").stat().st_size > 10_000
    with pytest.raises(rp.InputError, match=r"(?s)no boundary '13'.*\n +7: plane at \(0.08, 0.02, 0.004\)\n"):
        rp.read_problem(root / "problems/cad-bracket.yaml", {"boundary.1.tag": 13, "domain.scale": 1e-3})


def test_a_file_in_metres_is_read_in_millimetres_with_a_warning(written):
    path = written("Box(1) = {0, 0, 0, 1, 2, 3};", "box.step")
    path.write_text(path.read_text().replace(".MILLI.", "$"))
    domain = rp.Domain.read(path)
    assert domain.measure == pytest.approx(6e9) and "scale: 0.001" in domain.warnings[0]


@pytest.mark.parametrize(
    ("script", "change", "words"),
    [
        (STACK, lambda text: text[: len(text) // 2], "cut short"),
        (STACK, lambda text: text.replace("\n#17 =", "\n#17000 ="), "damaged|no solid"),
        ("Box(1) = {0, 0, 0, 1, 1, 1}; Delete{Volume{1};} Delete{Surface{6};}", str, r"no solid.*opening"),
        ("Circle(1) = {0, 0, 0, 1};", str, "no solid and no face"),
    ],
    ids=["cut", "lost line", "open", "wire"],
)
def test_bad_files_are_refused(written, script, change, words):
    path = written(script, "bad.step")
    path.write_text(change(path.read_text()))
    with pytest.raises(rp.InputError, match=f"bad.step.*({words})"):
        rp.Domain.read(path)


def test_no_script_is_run(written, tmp_path):
    script = f'Printf("ran") > "{tmp_path / "ran"}";\n'
    (tmp_path / "box.step.opt").write_text(script)
    assert rp.Domain.read(written("Box(1) = {0, 0, 0, 1, 2, 3};", "box.step")).measure == pytest.approx(6)
    for name, words in ("part.geo", "never runs a script"), ("part.step", "no STEP file"):
        (tmp_path / name).write_text(script)
        (tmp_path / "job.yaml").write_text(f"{{domain: {{cad: {name}}}, equation: {{kind: poisson}}}}")
        with pytest.raises(rp.InputError, match=words):
            rp.read_problem(tmp_path / "job.yaml")
    assert not (tmp_path / "ran").exists()


def test_what_is_missing_or_too_much_is_named(root, monkeypatch):
    path = root / "meshes/bolted-bracket.step"
    with pytest.raises(rp.InputError, match="Write 'cad' in place of 'mesh'"):
        rp.read_problem(root / "problems/bracket.yaml", {"domain.mesh": str(path)})
    monkeypatch.setattr(cad, "find_spec", lambda name: None)
    with pytest.raises(rp.InputError, match=r"^[^\n]*pip install 'ridgepde\[cad\]'$"):
        rp.Domain.read(path)
    monkeypatch.setattr(cad, "MAX_BYTES", 1000)
    with pytest.raises(rp.InputError, match="the limit is 1,000"):
        rp.Domain.read(path)
