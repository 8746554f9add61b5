import math
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from ridgepde.errors import InputError
from ridgepde.problem_file import ProblemFile, read_problem

ROOT = Path(__file__).parents[2]
CLEAN = """\
domain:
  box: [[0, 0], [2, 1]]
equation:
  kind: poisson
  source: 1
boundary:
  - {tag: xmin, dirichlet: 0}
  - robin: {coefficient: 2, value: 1}
solve: {tolerance: 1e-8, formulation: least-squares}
report:
  Total: {integral: u}
"""


@pytest.mark.parametrize("path", sorted((ROOT / "problems").rglob("*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_problem_is_valid(path):
    stated = re.search(r"^(?:solve: .*|  )tolerance: ([\d.e-]+)", path.read_text("utf-8"), re.MULTILINE)
    assert read_problem(path).options.tolerance == float(stated[1])


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\xa0"),
        ("# Température\n" + CLEAN).encode("cp1252"),
        CLEAN.replace("\n", "  \n\n").replace(": ", ":   ").replace("[0, 0]", "[0,0]"),
        CLEAN.upper().replace("XMIN", "xmin").replace("TOTAL", "Total").replace(": U", ": u"),
        CLEAN.replace("1e-8", "'1.0E-08'").replace("least-squares", "Least_Squares"),
        CLEAN + "space:\ninterfaces:\n  # - between: [a, b]\n",
    ],
)
def test_files_as_people_save_them_mean_the_same(saved, typed):
    clean = ProblemFile(saved(CLEAN)).settings
    assert clean["boundary"][1] == {"robin": {"coefficient": 2, "value": 1}}
    assert ProblemFile(saved(typed)).settings == clean


def test_names_keep_their_case(saved):
    file = ProblemFile(saved(CLEAN + "Define: {R: 1, r: 2}\n"), {"DEFINE.r": 3, "report.total.Integral": "r"})
    assert file.settings["define"] == {"R": 1, "r": 3}
    assert file.settings["report"] == {"Total": {"integral": "u"}, "total": {"integral": "r"}}


def test_a_mesh_is_found_from_the_file_even_with_backslashes(saved, tmp_path):
    (tmp_path / "new meshes").mkdir()
    shutil.copy(ROOT / "meshes/lshape.msh", tmp_path / "new meshes")
    text = "domain: {mesh: .\\new meshes\\lshape.msh}\nequation: {kind: poisson}\nboundary: [dirichlet: 0]"
    assert read_problem(saved(text)).domain.measure == pytest.approx(3)


def test_holes_and_coordinates_from_definitions(saved):
    domain = {"polygon": [[0, 0], ["L", 0], ["L", "pi"], [0, "pi"]], "holes": [[[1, 1], [2, 1], [1, "3/2"]]]}
    changes = {"domain": domain, "define": {"f": "sin(x)", "a": 2, "L": "2*a"}, "boundary.0.tag": 1}
    assert read_problem(saved(CLEAN), changes).domain.measure == pytest.approx(4 * math.pi - 0.25)


def test_overrides_replace_add_append_and_remove(saved):
    changes = {
        "Solve.Tolerance": np.float64(1e-3),
        "space.patches": (2, 3),
        "boundary[0].dirichlet": "y",
        "boundary.2": {"Tag": "ymax", "Neumann": 4},
        "report": None,
        "exact.absent": None,
    }
    problem, settings = read_problem(saved(CLEAN), changes), ProblemFile(saved(CLEAN), changes).settings
    assert (problem.options.tolerance, problem.options.space.patches, problem.reports) == (1e-3, (2, 3), ())
    assert settings["boundary"][::2] == [{"tag": "xmin", "dirichlet": "y"}, {"tag": "ymax", "neumann": 4}]
    assert "exact" not in settings


@pytest.mark.filterwarnings("error")
def test_overriding_a_name_that_nothing_uses_warns(saved):
    path = saved(CLEAN.replace("source: 1", "source: 2*k") + "define: {k: 1}\n")
    assert ProblemFile(path, {"define.k": 2}).settings["define"] == {"k": 2}
    with pytest.warns(UserWarning, match="define.K=2 has no effect"):
        ProblemFile(path, {"define.K": 2})


def test_overriding_an_alias_leaves_its_anchor(saved):
    text = CLEAN.replace("{integral: u}", "&q {integral: u}\n  other: *q")
    report = ProblemFile(saved(text), {"report.other.integral": "x"}).settings["report"]
    assert report == {"Total": {"integral": "u"}, "other": {"integral": "x"}}


@pytest.mark.parametrize(
    ("right", "wrong", "place", "words"),
    [
        ("source", "Sorce", "line 5, key equation.sorce", "Did you mean 'source'?"),
        ("kind: poisson", "kind: poison", "line 4, key equation.kind", "Did you mean 'poisson'?"),
        ("  kind: poisson\n", "", "line 3, key equation.kind", "missing"),
        ("source: 1", "velocity: [1, 0]", "line 5, key equation.velocity", "kind convection-diffusion"),
        ("source: 1", "source:", "line 5, key equation.source", "value is missing"),
        ("  source: 1", "source: 1", "line 5, key source", "belongs under equation"),
        ("source: 1", "source: 1\n  source: 2", "line 6, key equation.source", "also on line 5"),
        ("source: 1", "source: 1\n  Source: 2", "line 6, key equation.source", "repeated"),
        ("source: 1", "source: omega*x", "line 5, key equation.source", "omega"),
        ("source: 1", "source: !!python/name:math.pi", "line 5, key equation.source", "tag"),
        ("  source: 1", "\tsource: 1", "line 5", "not tabs"),
        ("source: 1", "source = 1", "line 5", "colon"),
        ("dirichlet: 0}", "dirichlet: 0", "line 7", "brackets"),
        ("dirichlet: 0", "dirichlet:0", "line 7", "space after"),
        ("dirichlet: 0", "dirichlet: max(0, min(y, 1))", "line 7, key boundary.0.dirichlet", '"max(0, min(y, 1))"'),
        ("dirichlet: 0", "dirichlet: 0,5", "line 7, key boundary.0.dirichlet", "write 0.5"),
        ("dirichlet: 0", "dirichlet: 1,000", "line 7, key boundary.0.dirichlet", "write 1000 (or 1, if"),
        ("dirichlet: 0", "dirichlet: 1,000,000.5", "line 7, key boundary.0.dirichlet", "write 1000000.5"),
        ("source: 1", "source: 12,000", "line 5, key equation.source", "write 12000"),
        ("tolerance: 1e-8", "max_unknowns: 1,000,000", "line 9, key solve.max_unknowns", "write 1000000"),
        ("dirichlet: 0", "dirichlet: 0, neumann: 1", "line 7, key boundary.0.neumann", "Keep one"),
        (", dirichlet: 0", "", "line 7, key boundary.0", "one of dirichlet, neumann, robin"),
        ("xmin", "left", "line 7, key boundary.0.tag", "xmax"),
        ("1e-8", "1,5e-8", "line 9, key solve.tolerance", "write 1.5"),
        ("1e-8", "tight", "line 9, key solve.tolerance", "expected a number"),
        ("1e-8", "-1", "line 9, key solve.tolerance", "between 0 and 1"),
        ("[2, 1]", "[2,5, 1]", "line 2, key domain.box", "write 2.5"),
        ("[[0, 0], [2, 1]]", "[[0,5, 0], [2,7, 1]]", "line 2, key domain.box", "2D or in 3D"),
        ("[2, 1]", "[L, 1]", "line 2, key domain.box.1.0", "'L'"),
        ("box: [[0, 0], [2, 1]]", 'mesh: "meshes\\lshape.msh"', "line 2", "single quotes"),
        ("box: [[0, 0], [2, 1]]", 'mesh: "meshes\\new.msh"', "line 2, key domain.mesh", "single quotes"),
        ("box: [[0, 0], [2, 1]]", "mesh: absent.msh", "line 2, key domain.mesh", "no such file"),
        ("{integral: u}", "{value: [0,5, 1]}", "line 11, key report.Total.value", "write 0.5"),
        ("{integral: u}", "{value: [min(1, 2), 1]}", "line 11, key report.Total.value.0", '"min(1, 2)"'),
        ("{integral: u}", "u", "line 11, key report.Total", "integral, mean, max, min, flux"),
        ("report:", "---\nreport:", "line 11", "second document"),
    ],
)
def test_a_mistake_is_placed_quoted_and_given_a_remedy(refusal, right, wrong, place, words):
    text = CLEAN.replace(right, wrong)
    heading, quoted, *rest = refusal(text).split("\n")
    line = int(place.split(",")[0].removeprefix("line "))
    assert f"case.yaml, {place}" in heading
    assert text.split("\n")[line - 1].strip() in quoted
    assert words in "\n".join(rest)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"solve.tolerence": 1}, "Did you mean 'tolerance'?"),
        ({"spaces.seed": 1}, "Did you mean 'space'?"),
        ({"equation.source": "2x"}, "write * to multiply"),
        ({"equation.source.left": 1}, "single value"),
        ({"boundary.7.dirichlet": 1}, "a list of 2"),
        ({"boundary.0.neumann": 1}, "Keep one"),
    ],
)
def test_a_mistake_in_an_override_names_the_override(refusal, changes, words):
    [(key, value)] = changes.items()
    message = refusal(CLEAN, changes)
    assert f"--set {key}={value}" in message and words in message and "line" not in message.split("case.yaml")[1]


def test_a_mistake_beside_an_override_is_still_the_files(refusal):
    message = refusal(CLEAN.replace("source", "sorce"), {"equation.diffusion": 2})
    assert "line 5" in message and "--set" not in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# nothing\n", "empty"),
        ("$MeshFormat\n4.1 0 8\n", "not a problem file"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("Total", "Débit").encode("cp1252"), "UTF-8"),
        (CLEAN + "#" * 1_000_000, "limited to 1,000,000"),
        (CLEAN[CLEAN.index("equation") :], "'domain' is missing"),
    ],
    ids=["empty", "mesh", "utf-16", "cp1252", "long", "no domain"],
)
def test_what_is_no_problem_file_is_refused_by_name(refusal, text, words):
    message = refusal(text)
    assert "case.yaml" in message and words in message


def test_messages_hold_no_control_characters(refusal):
    message = refusal(CLEAN.replace("source", r'"\e[2J"'))
    assert r"\x1b[2j" in message and "\x1b" not in message


def test_an_error_raised_later_is_placed_too(saved):
    file = ProblemFile(saved(CLEAN))
    with pytest.raises(InputError, match=r"line 6, key boundary:\n.*\n.*xmin.*\n.*robin.*\n  no balance$"):  # noqa: SIM117
        with file.explaining(), file.explaining():
            raise InputError("no balance", ("boundary",))
