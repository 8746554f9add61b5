"""Abaqus and Nastran files as people and preprocessors write them."""

import re
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from ridgepde.errors import InputError
from ridgepde.mesh.domain import Domain
from ridgepde.mesh.shapes import CORNERS

NODES = "*Node\n1,0,0\n2,1,0\n3,3,0\n4,0,1\n5,1,1\n6,3,1\n"
QUADS = "*Element, type=CPS4, elset=a\n1,1,2,5,4\n*Element, type=DC2D4, elset=B\n2,2,3,6,5\n"
CUBE = (
    "*Node\n1,0,0,0\n2,1,0,0\n3,1,2,0\n4,0,2,0\n5,0,0,3\n6,1,0,3\n7,1,2,3\n8,0,2,3\n"
    "*Element, type=C3D8R\n1, 1, 2, 3, 4,\n5, 6, 7, 8\n"
)


def test_abaqus_sets_and_surfaces(written):
    text = f"""** a comment
{NODES}{QUADS}*ELSET, ELSET="both parts"
b, A,
*Elset, elset=range,
  generate=yes
1, 2, 1
*Elset, elset=_picked, internal
2,
*Nset, nset=left
1, 4
*Surface, type=ELEMENT, name=bottom
"both parts", S1
*Surface, name=right
_picked, s2
*Solid Section, elset=_picked, material=Steel
,
"""
    summary = Domain.read(written("deck.inp", text)).summary()
    assert summary["regions"] == approx({"a": 1, "B": 2, "both parts": 3, "range": 3, "Steel": 2})
    assert summary["boundaries"] == approx({"left": 1, "bottom": 3, "right": 1})
    assert summary["warnings"] == []


def test_abaqus_instances_are_shifted_then_turned(written):
    text = f"""*Part, name=brick
{CUBE}*Elset, elset=body
1
*End Part
*Part, name=unused
{CUBE}*End Part
*Assembly, name=all
*Instance, name=One, part=Brick
*End Instance
*Instance, name=Two, part=brick
10, 0, 0
0, 0, 0, 0, 0, 1, 90
*End Instance
*Elset, elset=_top, internal, instance=Two
1,
*Surface, name=top
_top, S2
*Surface, name=front
One.body, S3
*End Assembly
"""
    domain = Domain.read(written("deck.inp", text))
    assert domain.summary()["regions"] == approx({"body": 12, "One.body": 6, "Two.body": 6})
    assert domain.summary()["boundaries"] == approx({"top": 2, "front": 3})
    top = domain.mesh.points[domain.mesh.facets[domain.facets_in("top")]].reshape(-1, 3)
    assert np.array([top.min(axis=0), top.max(axis=0)]) == approx(np.array([[-2, 10, 3], [0, 11, 3]]))


@pytest.mark.parametrize("first", range(8))
def test_a_node_set_covers_only_whole_faces(written, first):
    """Two faces' nodes include three corners of two more faces, whichever way those are cut."""
    head, *nodes = CUBE[: CUBE.index("*Element")].splitlines()
    text = "\n".join([head, *nodes[first:], *nodes[:first], CUBE[CUBE.index("*Element") :]])
    summary = Domain.read(written("deck.inp", text + "*Nset, nset=two\n1, 2, 3, 4, 5, 6\n")).summary()
    assert summary["boundaries"] == approx({"two": 5})


def test_a_set_of_nodes_and_elements_on_a_face_is_a_boundary(written):
    sets = "*Nset, nset=left\n1, 4\n*Elset, elset=left\n1\n*Nset, nset=a\n1, 2, 4, 5\n"
    assert Domain.read(written("deck.inp", NODES + QUADS + sets)).summary()["boundaries"] == approx({"left": 1})


@pytest.mark.parametrize("text", [NODES + QUADS, NODES + QUADS.rstrip(), NODES + QUADS + "** the end", CUBE])
def test_abaqus_may_end_in_its_elements(written, text):
    assert Domain.read(written("deck.inp", text)).warnings == ()


def test_abaqus_cut_between_any_two_elements_gets_a_warning(written):
    text = (Path(__file__).parent / "meshes/strip/gmsh_export.inp").read_text()
    start, end = text.index("type=CPS3"), text.index("*ELSET")
    cuts = [match.end() for match in re.finditer(r"\n\d.*(?=\n)", text) if start < match.end() < end][:-1]
    assert len(cuts) > 30
    for cut in cuts:
        assert "cut short" in " ".join(Domain.read(written("deck.inp", text[: cut + 1])).warnings)


@pytest.mark.parametrize(("size", "is_gap"), [(3, True), (5, False)])
def test_abaqus_with_a_cavity_is_suspect_only_if_that_is_one_cell(written, size, is_gap):
    """A cube of cells, one cell thick."""
    numbers = 1 + np.arange((size + 1) ** 3).reshape([size + 1] * 3)
    corners = np.array(CORNERS["hexahedron"])
    cells = [numbers[tuple((corners + at).T)] for at in np.ndindex(*[size] * 3) if {0, size - 1} & set(at)]
    nodes = [f"{numbers[at]}, {at[0]}, {at[1]}, {at[2]}" for at in np.ndindex(numbers.shape)]
    lines = ["*Node", *(nodes[number - 1] for number in np.unique(cells)), "*Element, type=C3D8"]
    lines += [", ".join(map(str, [label, *cell])) for label, cell in enumerate(cells, 1)]
    warnings = Domain.read(written("deck.inp", "\n".join(lines))).warnings
    assert ["gap at (1.5, 1.5, 1.5)" in warning for warning in warnings] == [True] * is_gap


PLATE = "*Node\n1,0,0\n2,3,0\n3,2,1\n4,0,0.5\n"
EDGES = [3, 2**0.5, 4.25**0.5, 0.5]


@pytest.mark.parametrize(
    ("name", "faces"),
    [("S4", "S3 S4 S5 S6"), ("M3D4", "S3 S4 S5 S6"), ("S4R", "E1 E2 E3 E4"), ("CPS4", "S1 S2 S3 S4")],
)
def test_the_edges_of_shells_and_of_plane_elements(written, name, faces):
    surfaces = "".join(f"*Surface, name={face}\n1, {face}\n" for face in faces.split())
    summary = Domain.read(written("deck.inp", f"{PLATE}*Element, type={name}\n1,1,2,3,4\n{surfaces}")).summary()
    assert summary["boundaries"] == approx(dict(zip(faces.split(), EDGES, strict=True)))
    assert summary["warnings"] == []


def test_each_element_of_a_surface_has_its_own_numbering(written):
    text = f"{PLATE}*Element, type=S3, elset=e\n1,1,2,3\n*Element, type=CPS3, elset=e\n2,1,3,4\n"
    text += "*Surface, name=edges\ne, S3\n*Surface, name=broad\n1, S1\n2, SP\n"
    summary = Domain.read(written("deck.inp", text)).summary()
    assert (summary["boundaries"], summary["regions"]) == (approx({"edges": 3.5}), approx({"e": 2, "broad": 2}))


def test_an_edge_of_a_solid_is_not_taken_for_a_face(written):
    summary = Domain.read(written("deck.inp", CUBE + "*Surface, name=rim\n1, E1\n")).summary()
    assert summary["boundaries"] == {}
    assert "lists E1" in summary["warnings"][0]


def test_abaqus_sets_may_be_named_before_they_are_defined(written):
    text = f"""*Solid Section, elset=outer, material=Steel
*Surface, name=bottom
grown, S1
*Nset, nset=side
ends
*Elset, elset=outer
middle
*Elset, elset=middle
B
*Elset, elset=grown
1
*Elset, elset=copy
grown
*Solid Section, elset=grown, material=Glass
{NODES}{QUADS}*Elset, elset=grown
grown, 2
*Nset, nset=ends
1, 4
"""
    summary = Domain.read(written("deck.inp", text)).summary()
    regions = {"a": 1, "B": 2, "outer": 2, "middle": 2, "Steel": 2, "grown": 3, "copy": 1, "Glass": 3}
    assert summary["regions"] == approx(regions)
    assert summary["boundaries"] == approx({"bottom": 3, "side": 1, "ends": 1})
    assert summary["warnings"] == []


@pytest.mark.parametrize("name", ["my part-1", "v1.2", "left, upper"])
@pytest.mark.parametrize("reference", ['"{}".B', '"{}"."b"', '"{}.B"', '"{}".2', 'All."{}".B'])
def test_abaqus_quoted_instances(written, name, reference):
    text = f"""*Part, name="a part"
{NODES}{QUADS}*End Part
*Assembly, name=All
*Instance, name="{name}", part="a part"
*End Instance
*Surface, name="the, floor"
{reference.format(name)}, S1
*Nset, nset=left, instance="{name}"
1, 4
*Solid Section, elset="{name}".a, material=Steel
*End Assembly
"""
    summary = Domain.read(written("deck.inp", text)).summary()
    assert summary["boundaries"] == approx({"the, floor": 2, "left": 1})
    assert summary["regions"] == approx({"a": 1, "B": 2, "Steel": 1})
    assert summary["warnings"] == []


@pytest.mark.parametrize(
    ("lines", "has_surplus"),
    [
        ("1,1,2,5,4,7,8,\n2,2,3,6,5,9,9,", True),
        ("1,1,2,5,4,7,8,9,10,11\n2,2,3,6,5,7,8,9,10,11", True),  # as many numbers as four elements have
        ("1,1,2,5,4,0,\n2,2,3,6,5", True),
        ("1,1,2,\n5,4,7,\n2,2,3,\n6,5,", True),
        ("1,1,2,5,4,7,\n8,9\n2,2,3,6,5,7,\n8,9", True),
        (f"1,1,2,5,4,{'7,' * 11}\n{'8,' * 5}\n2,2,3,6,5", True),
        ("9,1,2\n5,4\n\n3,2,3,6,5,", False),
        ("1,1,2,5,4,2,2,3,6,5", False),
    ],
)
def test_abaqus_elements_with_surplus_nodes(written, lines, has_surplus):
    domain = Domain.read(written("deck.inp", f"{NODES}*Element, type=CPS4\n{lines}\n"))
    assert (domain.measure, domain.boundary_measure) == approx((3, 8))
    assert ["more than 4 nodes" in warning for warning in domain.warnings] == [True] * has_surplus


def test_abaqus_includes(written):
    written("nodes.txt", NODES)
    assert Domain.read(written("deck.inp", "*INCLUDE, INPUT=.\\nodes.txt\n" + QUADS)).measure == approx(3)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("*Include, input=deck.inp\n", "include each other"),
        ("*Include, input=gone.inp\n", "gone.inp, which is missing"),
        (NODES + QUADS + "*Elgen\n1, 5\n", "ELGEN"),
        ("*System\n1, 0, 0\n" + NODES + QUADS, "SYSTEM"),
        (NODES + QUADS.replace("CPS4", "U1"), "'U1'"),
        (NODES + QUADS.replace("6,5", "6,9"), "node 9 is used but not defined"),
        (NODES + "1,5,5\n" + QUADS, "node 1 is defined twice"),
        ("*Part, name=p\n" + NODES + QUADS, "no .End Part"),
        (NODES + "*Element, type=CPS4\n1,1,2,5,4\nx,2,3,6,5\n", "damaged"),
        (NODES + QUADS + "*Elset, elset=c\nd\n*Elset, elset=d\nc\n", "by way of itself"),
        (NODES + QUADS + "*Elset, elset=c, instance=gone\n1\n", "instance 'gone'"),
        (NODES + "*Element, type=CPS4\n1,1,2,5\n7,2,3,6,5,4\n", "do not have 4 nodes"),
        (NODES + "*Element, type=CPS4\n1,1,2,5,4,\n2,2,3\n", "do not have 4 nodes"),
    ],
)
def test_abaqus_refusals(written, text, words):
    with pytest.raises(InputError, match=words):
        Domain.read(written("deck.inp", text))


BULK = """SOL 101
CEND
TITLE = GRID study, with commas
BEGIN BULK
$ small, free and large fields, tabs, and exponents without an E
GRID    1               0.      0.      0.
grid,2,,.1+1,0.,0.
GRID*   3                               3.0D0           0.0             *G3
*G3     0.0
GRID\t4\t\t0.\t10.-1
GRID,5,0,1.,1.
GRID*,6,,3.,1.,*
*,0.
CQUAD4  1       7       1       2       5       4       45.     0.
CQUAD4,2,8,2,3,6,5 $ a remark
PSHELL  7       1       0.1
CELAS2  9       1.      1       1
ENDDATA
"""


def test_a_blank_property_is_no_tag(written):
    assert Domain.read(written("deck.bdf", BULK.replace("2,8,", "2,,"))).summary()["regions"] == approx({"7": 1})


def test_nastran_fields(written):
    summary = Domain.read(written("deck.bdf", BULK)).summary()
    assert summary["regions"] == approx({"7": 1, "8": 2})
    assert summary["boundary_measure"] == approx(8)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("GRID,5,0", "GRID,5,2", "coordinate system 2"),
        ("CQUAD4,2,8,2,3,6,5", "CQUAD8,2,8,2,3,6,5,,1", "lacks some nodes"),
        ("CQUAD4,2", "CTRIAX6,2", "CTRIAX6"),
        ("BEGIN BULK", "BEGIN SUPER=1\nGRID,11,,3.,0.,0.\nBEGIN BULK", "BEGIN SUPER=1, and superelements"),
        ("BEGIN BULK", "BEGIN BULK SUPER = 2", "superelements"),
        ("PSHELL ", "begin super 3 $ a wing\nPSHELL ", "BEGIN SUPER 3, and"),
        ("PSHELL ", "BEGIN BULK AUXMODEL=1\nPSHELL ", "AUXMODEL"),
        ("PSHELL ", "=2\nPSHELL ", "no changes to repeat"),
        ("PSHELL ", "=(x),*1\nPSHELL ", "malformed"),
        ("PSHELL ", "=(3),%(9),==\nPSHELL ", "not supported"),
        ("PSHELL ", "=,*one,==\nPSHELL ", "not both numbers"),
        ("PSHELL ", "=,*1,==\n=9999999\nPSHELL ", "the limit is 5,000,000"),
        ("BEGIN BULK", "BEGIN BULK\n=,*1,==", "no card before it"),
    ],
)
def test_nastran_refusals(written, old, new, words):
    with pytest.raises(InputError, match=words):
        Domain.read(written("deck.bdf", BULK.replace(old, new)))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("ENDDATA", "", "no ENDDATA"),
        ("ENDDATA", "ENDDATA\nCTRIA3,3,8,3,6,9\nENDDATA", "after the first ENDDATA"),
        ("BEGIN BULK", "GRID,9,,0.,0.,0.\nBEGIN BULK", "before BEGIN BULK"),
        ("BEGIN BULK", "BEGIN BULK $ SUPER=1", None),
        ("BEGIN BULK", "BEGIN SUPER=0", None),
    ],
)
def test_the_ends_of_nastran_bulk_data(written, old, new, words):
    summary = Domain.read(written("deck.bdf", BULK.replace(old, new))).summary()
    assert summary["regions"] == approx({"7": 1, "8": 2})
    assert [words in warning for warning in summary["warnings"]] == [True] * bool(words)


@pytest.mark.parametrize(
    "line", ["INCLUDE 'the par\n        ts/  \n  Bulk.dat' $ it's here", "include\n 'the parts/Bulk.dat'"]
)
def test_a_nastran_include_over_several_lines(written, tmp_path, line):
    (tmp_path / "the parts").mkdir()
    written("the parts/Bulk.dat", BULK[BULK.index("$") : BULK.index("ENDDATA")])
    assert Domain.read(written("deck.bdf", f"BEGIN BULK\n{line}\nENDDATA\n")).measure == approx(3)


def test_nastran_replication(written):
    text = """GRID,1,,0.,0.,0.
=,*1,=,*(1.-1),==
=9
GRID    21              0.      2.      0.
=(10)   *(1)            *.1     =
SPC1,1,123,1
=,=,=,*1
=3
CQUAD4,1,7,1,2,22,21
=,*1,=,*1,*1,*1,*1
=(3)
CQUAD4,*1,8,*1,*1,*1,*1
=2
=2
ENDDATA
"""
    summary = Domain.read(written("deck.bdf", text)).summary()
    assert (summary["regions"], summary["boundary_measure"]) == (approx({"7": 1, "8": 1}), approx(6))
    assert summary["warnings"] == []


def test_nastran_replication_of_cards_that_are_continued(written):
    corners = enumerate(CORNERS["quad"], 1)
    text = "".join(f"GRID,{label},,{x}.,{y}.,0.\n=3,*4,,=,=,*2.\n" for label, (x, y) in corners)
    text += "CHEXA,1,7,1,2,3,4,5,6,+\n+,7,8\n=,*1,=,*4,*4,*4,*4,*4,*4\n,*4,*4\n=1\nENDDATA\n"
    domain = Domain.read(written("deck.bdf", text))
    assert (domain.measure, domain.boundary_measure) == approx((6, 26))
