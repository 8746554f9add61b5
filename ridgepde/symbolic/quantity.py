"""A number to report: a value, an integral, a mean, an extreme, a flux or a stress intensity."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from ridgepde.arrays import Floats
from ridgepde.symbolic import complex_arithmetic, graph
from ridgepde.symbolic.fields import joined
from ridgepde.symbolic.lowering import by_state, indices
from ridgepde.symbolic.program import Program

KINDS = ("value", "integral", "mean", "max", "min", "flux", "intensity")
# Until `with_outputs` gives them a material, these stand in a program as the components of a test function.
# The imaginary parts of complex ones follow them.
STRESSES = {"sxx": (0, 0), "syy": (1, 1), "szz": (2, 2), "sxy": (0, 1), "sxz": (0, 2), "syz": (1, 2), "von_mises": ()}


@dataclass(frozen=True, eq=False)
class Quantity:
    """Over the domain, the cells of `region`, or the facets of `tag`; with `tag` or `point`, `region` picks the side.

    A region that is integrated or searched is a union of the law's materials, so no patch straddles it.
    """

    name: str
    kind: str  # one of KINDS
    programs: tuple[Program, ...]  # of x, the normal, u and ∇u, for each material of the law; none for a flux or a tip
    components: int  # of u
    dimension: int
    point: Floats | None = None  # (d,), of a value
    tag: Any = None
    region: Any = None
    direction: Floats | None = None  # (d,), of a flux
    tolerance: float | None = None  # relative to its size; None for the default
    sides: Floats | None = None  # (n, d): points just beside a point that lies on a slit
    tip: Any = None  # the CrackTip of an intensity
    on_line: bool = False  # one of the values of a profile, which all have its name
    complex_shape: tuple[int, ...] | None = None  # of a complex one, which is read as real and imaginary parts in turn
    rows: slice | None = None  # those of u among the components, if there are auxiliary fields too

    def of(self, program: Program, materials: Iterable[Mapping[str, Program]] = ()) -> Quantity:
        """With this expression, which may be complex, and with the stresses in the outputs of any `materials`."""
        shape = program.shape if program.is_complex else None
        program = program.reshaped((len(program.nodes),)).paired() if program.is_complex else program
        programs = tuple(with_outputs(program, outputs) for outputs in materials) or (program,)
        return replace(self, programs=programs, complex_shape=shape)

    def presented(self, value: Any) -> Any:
        """A value that was read, as users get it."""
        return value if value is None or self.complex_shape is None else joined(value).reshape(self.complex_shape)[()]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of its value, in real numbers."""
        count = len(range(self.components)[self.rows or slice(None)])
        return self.programs[0].shape if self.programs else (count,) * (count > 1)

    @property
    def sign(self) -> int:
        """The direction in which an extreme is sought."""
        return -1 if self.kind == "min" else 1

    @property
    def is_pointwise(self) -> bool:
        return self.kind in ("value", "max", "min")

    @property
    def uses_gradient(self) -> bool:
        """Or a pressure, which is as rough."""
        shown = range(self.components)[self.rows or slice(None)]
        return self.kind == "flux" or any(
            program.state_order > 0 or not program.state_components <= set(shown) for program in self.programs
        )

    def program(self, material: int) -> Program:
        # One that is the same everywhere also serves the solution of a problem with other materials.
        return self.programs[material if material < len(self.programs) else 0]

    def slopes(self, material: int) -> tuple[Program, Program]:
        """The derivatives of its k flattened components by u, (k, c), and by ∇u, (k, c, d), at the state.

        Those of a root, such as von_mises, are NaN where it vanishes.
        """
        return slopes_of(self.program(material), self.components, self.dimension)


@lru_cache(maxsize=256)
def slopes_of(program: Program, components: int, dimension: int) -> tuple[Program, Program]:
    def by(shape: tuple[int, ...]) -> Program:
        nodes = tuple(by_state(node, index) for node in program.nodes for index in indices(shape))
        return Program(nodes, (len(program.nodes), *shape))

    return by((components,)), by((components, dimension))


def with_outputs(program: Program, outputs: Mapping[str, Program]) -> Program:
    """The program with a material's stresses in the places that stand for them."""
    if not program.uses & graph.TEST:
        return program
    nodes = [outputs["stress"][index].nodes[0] if index else outputs[name].nodes[0] for name, index in STRESSES.items()]
    nodes = [part for parts in zip(*map(complex_arithmetic.parts, nodes), strict=True) for part in parts]
    filled = graph.rewritten(program.nodes, graph.TEST, lambda node, _: None if node.args else nodes[node.data[0]])
    return Program(tuple(filled), program.shape)
