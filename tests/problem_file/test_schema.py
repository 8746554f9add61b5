from dataclasses import fields

import ridgepde as rp
from ridgepde.adaptivity.options import SpaceOptions
from ridgepde.problem_file.schema import EQUATION_KEYS, json_schema
from ridgepde.problems.equations.kinds import KINDS
from ridgepde.problems.settings import SOLVE_KEYS


def test_the_schema_offers_every_option_of_the_python_interface():
    sections = json_schema()["$defs"]
    assert {*sections["SolveSchema"]["properties"], "space"} == set(SOLVE_KEYS)
    assert set(sections["SpaceSchema"]["properties"]) == {field.name for field in fields(SpaceOptions)}
    assert sections["EquationSchema"]["properties"]["kind"]["enum"] == list(KINDS)


def test_each_kind_has_the_coefficients_of_its_class():
    bar = rp.Elasticity(rp.Domain.box([0, 0], [1, 1]), young=1, poisson=0, plane="stress", boundary=[rp.Dirichlet(0)])
    for kind, keys in EQUATION_KEYS.items():
        assert set(keys) - {"plane"} == set((bar if kind == "elasticity" else KINDS[kind]).coefficients)


def test_editors_are_told_what_is_required_and_that_no_other_key_is_allowed():
    schema = json_schema()
    assert schema["required"] == ["domain", "equation"]
    for section in (schema, *schema["$defs"].values()):
        assert section["additionalProperties"] is False
        assert not any("default" in key for key in section["properties"].values())
