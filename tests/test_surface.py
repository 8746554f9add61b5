"""The public names, signatures, flags and keys are those in surface.txt.

Add a line there for each new one. A line that a release has had is never removed: programs depend on it.
"""

import ast
import inspect
import json
import subprocess
import sys
from argparse import _SubParsersAction
from importlib import import_module
from pathlib import Path

import ridgepde as rp
from ridgepde.cli.arguments import parser
from ridgepde.problem_file.schema import json_schema

DOCUMENTED_PATHS = (
    "approximation.explicit.network_from_function",
    "approximation.explicit.network_from_transform",
    "approximation.smoothness.estimate_smoothness",
)
PROBLEM = """
domain: {box: [[0, 0], [1, 1]]}
exact: x^2 + y
equation: {kind: poisson, source: exact}
boundary: [{dirichlet: exact}]
solve: {tolerance: 1e-3}
report: {NAME: {integral: u}}
"""


def arguments(name, function):
    """Each is a line of its own, so that a new one changes no other line."""
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        position = "" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else f" at {place}"
        default = "" if each.default is each.empty else f"={each.default!r}"
        yield f"{name}({each.name}{default}){position}"


def names(pages):
    """The exported ones, and those of their members that the docs show."""
    for path in DOCUMENTED_PATHS:
        module, name = f"ridgepde.{path}".rsplit(".", 1)
        yield from arguments(path, getattr(import_module(module), name))
    square = rp.Domain.box([0, 0], [1, 1])
    examples = {"Domain": square, "Solution": rp.Poisson(square, boundary=[rp.Dirichlet(0)]).solve()}
    for name in rp.__all__:
        thing = examples.get(name, getattr(rp, name))
        is_made_by_users = name not in examples and not name.endswith(("Error", "Warning"))
        yield from arguments(name, thing) if is_made_by_users else [name]
        for member in dir(thing) if name in examples or inspect.isclass(thing) else ():
            is_shown = any(mark in pages for mark in (f".{member}(", f".{member}`", f"`{member}`", f".{member},"))
            if is_shown and not member.startswith("_") and not hasattr(Exception, member):
                value = getattr(thing, member)
                yield from arguments(f"{name}.{member}", value) if callable(value) else [f"{name}.{member}"]


def flags(command):
    for action in command._actions:
        if isinstance(action, _SubParsersAction):
            for each in action.choices.values():
                yield from flags(each)
        else:
            for flag in action.option_strings or [action.dest.upper()]:
                yield from (f"{command.prog} {flag} {choice}".strip() for choice in ["", *(action.choices or ())])


def file_keys(node, path, definitions):
    yield from (f"file {path}: {word}" for word in node.get("enum", ()))
    for key, child in node.get("properties", {}).items():
        yield f"file {path}.{key}"
        yield from file_keys(child, f"{path}.{key}", definitions)
    reference = definitions.get(node.get("$ref", "").rsplit("/", 1)[-1])
    for child in (reference, node.get("items"), node.get("additionalProperties"), *node.get("anyOf", ())):
        if isinstance(child, dict):
            yield from file_keys(child, path, definitions)


def json_keys(value, path):
    if isinstance(value, list):
        for each in value:
            yield from json_keys(each, path)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield f"{path}.{key}"
            yield from json_keys(each, f"{path}.{key}")


def printed_keys(root, folder):
    (folder / "problem.yaml").write_text(PROBLEM, encoding="utf-8")
    for command in (
        ["solve", "problem.yaml", "--no-plot"],
        ["compare", "problem.yaml", "--no-plot"],
        ["mesh", str(root / "meshes/lshape.msh")],
    ):
        line = [sys.executable, "-m", "ridgepde", *command, "--json"]
        done = subprocess.run(line, cwd=folder, capture_output=True, check=True)
        yield from json_keys(json.loads(done.stdout), f"json {command[0]}")


def surface(root, folder):
    pages = "".join(page.read_text(encoding="utf-8") for page in root.glob("docs/*.md") if page.stem != "contributing")
    schema = json_schema()
    return {*names(pages), *flags(parser()), *file_keys(schema, "", schema["$defs"]), *printed_keys(root, folder)}


def test_the_public_surface_is_the_recorded_one(root, tmp_path):
    recorded = set(Path(__file__).with_name("surface.txt").read_text(encoding="utf-8").splitlines())
    found = surface(root, tmp_path)
    assert not sorted(recorded - found), "these are gone, which breaks users' programs"
    assert not sorted(found - recorded), "these are new: add them to surface.txt if they are meant to stay"


def test_editors_see_every_exported_name():
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(rp))) if isinstance(node, ast.ImportFrom)]
    typed = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert sorted(typed) == rp.__all__
    assert all(getattr(import_module(module), name) is getattr(rp, name) for name, module in typed.items())
