"""Time and memory to read binary Gmsh meshes of a million triangles and of a tenth of that, beside meshio.

    ./run python benchmarks/read_mesh.py [--triangles N]

Each read runs in a process of its own, after its imports. meshio only parses the file; ridgepde also finds the
facets, checks the mesh and resolves its tags. Exits 1 if a target is missed.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import meshio
import numpy as np

from ridgepde.mesh.domain import Domain

MOST_SECONDS, MOST_GIGABYTES, MOST_GROWTH = 20, 2, 15
READERS = {"ridgepde": Domain.read, "meshio": meshio.gmsh.read}
REPEATS = 3


def write_square(path: Path, triangles: int, version: str) -> None:
    """The unit square, with its nodes and triangles in random order and its lower side tagged."""
    side = round((triangles / 2) ** 0.5)
    generator = np.random.default_rng(0)
    numbers = generator.permutation((side + 1) ** 2).reshape(side + 1, side + 1)
    points = np.zeros((numbers.size, 3))
    points[numbers, :2] = np.moveaxis(np.indices(numbers.shape), 0, -1) / side
    a, b, c, d = (part.ravel() for part in (numbers[:-1, :-1], numbers[1:, :-1], numbers[1:, 1:], numbers[:-1, 1:]))
    cells = generator.permutation(np.r_[np.c_[a, b, c], np.c_[a, c, d]])
    lines = np.c_[numbers[:-1, 0], numbers[1:, 0]]
    tags = [np.full(len(lines), 2), np.full(len(cells), 1)]
    entities = np.tile([2, 1], (len(points), 1))
    entities[lines] = [1, 2]
    mesh = meshio.Mesh(
        points,
        [("line", lines), ("triangle", cells)],
        point_data={"gmsh:dim_tags": entities} if version == "4.1" else {},
        cell_data={"gmsh:physical": tags, "gmsh:geometrical": tags},
    )
    meshio.gmsh.write(path, mesh, version, binary=True)


def measure(reader: str, path: str) -> None:
    start = time.perf_counter()
    result = READERS[reader](path)
    seconds = time.perf_counter() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    if reader == "ridgepde":
        summary = result.summary()
        np.testing.assert_allclose([summary["regions"]["1"], summary["boundaries"]["2"]], 1)
    print(json.dumps([seconds, gigabytes]))


def best(reader: str, path: Path) -> list[float]:
    command = [sys.executable, __file__, "--measure", reader, str(path)]
    return min(json.loads(subprocess.check_output(command)) for _ in range(REPEATS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--triangles", type=int, default=1_000_000)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(*options.measure)

    missed = False
    print("format  triangles  seconds     GB  meshio seconds  ratio to meshio")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "square.msh")
        for version in ("4.1", "2.2"):
            times = []
            for triangles in (options.triangles // 10, options.triangles):
                write_square(path, triangles, version)
                (seconds, memory), (peer, _) = best("ridgepde", path), best("meshio", path)
                print(f"{version:6} {triangles:10,} {seconds:8.2f} {memory:6.2f} {peer:15.3f} {seconds / peer:16.1f}")
                times.append(seconds)
            print(f"ten times the triangles take {times[1] / times[0]:.1f} times as long")
            missed |= seconds > MOST_SECONDS or memory > MOST_GIGABYTES or times[1] > MOST_GROWTH * times[0]
    sys.exit(missed)


if __name__ == "__main__":
    main()
