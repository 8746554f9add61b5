from dataclasses import fields

from ridgepde.adaptivity.options import SpaceOptions
from ridgepde.problem_file.schema import json_schema
from ridgepde.problems.equations.kinds import EQUATIONS
from ridgepde.problems.keywords import SOLVE_KEYS


def test_the_schema_offers_every_option_of_the_python_interface():
    sections = json_schema()["$defs"]
    assert {*sections["SolveSchema"]["properties"], "space"} == set(SOLVE_KEYS)
    assert set(sections["SpaceSchema"]["properties"]) == {field.name for field in fields(SpaceOptions)}
    assert sections["EquationSchema"]["properties"]["kind"]["enum"] == list(EQUATIONS)


def test_editors_are_told_what_is_required_and_that_no_other_key_is_allowed():
    schema = json_schema()
    assert schema["required"] == ["domain", "equation"]
    for section in (schema, *schema["$defs"].values()):
        assert section["additionalProperties"] is False
        assert not any("default" in key for key in section["properties"].values())
