import re
from pathlib import Path

from ridgepde.adaptivity import options
from ridgepde.mesh import cad
from ridgepde.mesh.build import mesh_data, primitives
from ridgepde.mesh.io import decks
from ridgepde.problem_file import document
from ridgepde.problems import coupling, keywords, settings
from ridgepde.problems.boundary import pins
from ridgepde.problems.reports import lines
from ridgepde.studies import sweep
from ridgepde.symbolic.text import parser, scope


def test_the_documented_limits_are_those_in_force():
    table = (Path(__file__).parents[2] / "docs/command-line.md").read_text("utf-8").split("## Limits")[1]
    documented = [int(found.replace(",", "")) for found in re.findall(r"\| (\d[\d,]*)", table)]
    assert documented == [
        *(document.LIMIT_BYTES, document.LIMIT_VALUES, document.LIMIT_NESTING),
        *(scope.MAX_DEFINITIONS, coupling.LIMIT_FIELDS, pins.MOST_PINS, lines.LIMIT_LINES),
        *(parser.MAX_LENGTH, parser.MAX_SIZE, parser.MAX_NESTING),
        *(mesh_data.MAX_BYTES, mesh_data.MAX_CELLS, mesh_data.MAX_NODES, cad.MAX_BYTES),
        *(decks.MAX_FILES, primitives.MAX_VERTICES),
        *(options.LIMIT_UNKNOWNS, options.LIMIT_PATCH_UNKNOWNS, keywords.LIMIT_RESOLUTION, settings.LIMIT_PATCHES),
        sweep.LIMIT_RUNS,
    ]
