"""The compiled loops of a left-looking supernodal factorisation (Ng and Peyton, 1993), and of its solves.

A panel is stored by rows, so LAPACK sees its transpose. Its square top is the pivot P, over B. It ends as

- a Cholesky factor L of P over B L⁻ᵀ, if P is real, symmetric and definite, and otherwise as
- the LU factors of Pᵀ over B P⁻¹. Its twin then holds P if the matrix is symmetric, and if not, the transpose of
  what lies beside P, in the rows of B.
"""

from __future__ import annotations

from typing import Any

from ridgepde.arrays import Floats, Ints
from ridgepde.linalg.blocks.blas import (
    GEMM,
    GETRF,
    GETRS,
    LEFT,
    PARTS,
    PLAIN,
    POTRF,
    SYRK,
    TRANSPOSED,
    TRSM,
    TRSV,
    UPPER,
    at,
    call,
    compiled,
    inner,
    multiply,
)

DEFINITE, SYMMETRIC, GENERAL = range(3)
# The columns of the table of panels. A panel's members run from FIRST to END, and its own to REST. The last four
# are addresses. The double before the swaps is 1 if there are any, and 0 for a Cholesky factor.
WIDTH, HEIGHT, FIRST, REST, END, VALUES, TWIN, SWAPS, LIMIT = range(9)
# In a step (target, source, first, end), this source stands for the lines of the table of copies.
MATRIX = -1
# The columns of that table. A copy's ROWS and COLUMNS are the places of their scales.
FROM, DOWN, ACROSS, TO, ROWS, ROW_COUNT, COLUMNS, COLUMN_COUNT = range(8)
# A scattered update is made in pieces of about this many rows, which stay in the cache.
PIECE = 256


@compiled
def eliminate(
    blas: Ints,
    kind: int,
    steps: Ints,
    panels: Ints,
    members: Ints,
    tops: Ints,
    copies: Ints,
    scales: Floats,
    local: Ints,
    work: Floats,
) -> bool:
    """Take the steps: fill a target, update it from members of a source, or finish it. False if a pivot fails.

    `tops` are the sums of the members' sizes. `local` and the two rows of `work` are scratch.
    """
    parts, current = blas[PARTS], -1
    for step in range(len(steps)):
        target, source, first, end = steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3]
        width, values, twin = panels[target, WIDTH], at(panels[target, VALUES], 0), at(panels[target, TWIN], 0)
        if source == MATRIX:
            for k in range((panels[target, LIMIT] - panels[target, VALUES]) // 8):
                values[k] = 0.0
            _copy(copies, first, end, scales, width, parts)
        elif source == target:
            if not _finish(blas, kind, width, panels[target, HEIGHT], values, twin, at(panels[target, SWAPS], 0)):
                return False
        else:
            if target != current:
                current = target
                for k in range(panels[target, FIRST], panels[target, END]):
                    local[members[k]] = tops[k] - tops[panels[target, FIRST]]
            depth, last = panels[source, WIDTH], panels[source, END]
            skipped = (tops[first] - tops[panels[source, FIRST]]) * depth * parts
            left = right = at(panels[source, VALUES], skipped)
            is_square = at(panels[source, SWAPS], 0)[-1] == 0
            if kind == GENERAL:
                right = at(panels[source, TWIN], skipped)
                _update(
                    blas, is_square, right, left, depth, twin, width, first, end, end, last, members, tops, local, work
                )
            elif not is_square:
                count, pivot, right = tops[end] - tops[first], at(panels[source, TWIN], 0), at(work, work.shape[1])
                call(blas[GEMM], (PLAIN, PLAIN, depth, count, depth, 1.0, pivot, depth, left, depth, 0.0, right, depth))
            _update(
                blas, is_square, left, right, depth, values, width, first, end, first, last, members, tops, local, work
            )
    return True


@inner
def _copy(copies: Ints, first: int, end: int, scales: Floats, width: int, parts: int) -> None:
    for line in range(first, end):
        across, factors = copies[line, ACROSS], at(scales, copies[line, COLUMNS])
        for i in range(copies[line, ROW_COUNT]):
            source, target = at(copies[line, FROM], i * copies[line, DOWN]), at(copies[line, TO], i * width * parts)
            factor = scales[copies[line, ROWS] + i]
            for j in range(copies[line, COLUMN_COUNT]):
                target[j * parts] = source[j * across] * (factor * factors[j])


@inner
def _finish(blas: Ints, kind: int, width: int, height: int, values: Any, twin: Any, swaps: Any) -> bool:
    parts = blas[PARTS]
    below, count = at(values, width * width * parts), height - width
    if kind == SYMMETRIC:
        for i in range(width):
            for k in range((i + 1) * parts):
                j, part = k >> (parts - 1), k & (parts - 1)
                twin[i * width * parts + k] = twin[(j * width + i) * parts + part] = values[i * width * parts + k]
    if kind != GENERAL and parts == 1:
        if call(blas[POTRF], (UPPER, width, values, width, 0)) == 0:
            call(blas[TRSM], (LEFT, UPPER, TRANSPOSED, PLAIN, width, count, 1.0, values, width, below, width))
            return True
        if kind == DEFINITE:
            return False
    if kind == SYMMETRIC:
        for k in range(width * width * parts):
            values[k] = twin[k]
    swaps[-1] = 1.0
    if call(blas[GETRF], (width, width, values, width, swaps, 0)) != 0:
        return False
    call(blas[GETRS], (PLAIN, width, count, values, width, swaps, below, width, 0))
    return True


@inner
def _update(
    blas: Ints,
    is_square: bool,
    left: Any,
    right: Any,
    depth: int,
    target: Any,
    width: int,
    first: int,
    end: int,
    row: int,
    last: int,
    members: Ints,
    tops: Ints,
    local: Ints,
    work: Floats,
) -> None:
    """Take left rightᵀ from the target, in the rows of members `row` to `last` and the columns of `first` to `end`.

    Both factors start at the member `first`. If they are one, it `is_square`, and its top needs only a triangle.
    """
    parts, n, column = blas[PARTS], tops[end] - tops[first], local[members[first]]
    are_adjacent = local[members[end - 1]] - column == tops[end - 1] - tops[first]
    while row < last and n > 0:
        is_triangle, stop, top = is_square and row == first, row + 1, local[members[row]]
        while stop < last and local[members[stop]] - top == tops[stop] - tops[row]:
            stop += 1
        is_direct = are_adjacent and (is_triangle or stop == last or tops[stop] - tops[row] >= depth)
        if is_triangle:
            stop = end
        elif not is_direct:
            stop = row + 1
            while stop < last and tops[stop] - tops[row] < PIECE:
                stop += 1
        m, rows = tops[stop] - tops[row], at(left, (tops[row] - tops[first]) * depth * parts)
        result, stride, kept = at(work, 0), n, 0.0
        if is_direct:
            result, stride, kept = at(target, (top * width + column) * parts), width, 1.0
        if is_triangle:
            call(blas[SYRK], (UPPER, TRANSPOSED, n, depth, -1.0, rows, depth, kept, result, stride))
        else:
            call(blas[GEMM], (TRANSPOSED, PLAIN, n, m, depth, -1.0, right, depth, rows, depth, kept, result, stride))
        if not is_direct:
            for i in range(row, stop):
                for j in range(first, i + 1 if is_triangle else end):
                    source = at(result, ((tops[i] - tops[row]) * n + tops[j] - tops[first]) * parts)
                    corner = at(target, (local[members[i]] * width + local[members[j]]) * parts)
                    _add(
                        tops[i + 1] - tops[i], (tops[j + 1] - tops[j]) * parts, source, n * parts, corner, width * parts
                    )
        row = stop


@inner
def _add(lines: int, length: int, source: Any, source_stride: int, target: Any, target_stride: int) -> None:
    for i in range(lines):
        for j in range(length):
            target[i * target_stride + j] += source[i * source_stride + j]


@compiled
def substitute(
    blas: Ints,
    kind: int,
    is_transposed: bool,
    is_forward: bool,
    chosen: Ints,
    panels: Ints,
    members: Ints,
    tops: Ints,
    places: Ints,
    x: Floats,
    work: Floats,
) -> None:
    """One sweep of a solve, over the chosen panels. x is (k, n), as doubles, and each block starts at its place."""
    parts, columns, length = blas[PARTS], x.shape[0], x.shape[1]
    size, others = length // parts, at(work, 0)
    for k in range(len(chosen)):
        panel = chosen[k if is_forward else len(chosen) - 1 - k]
        width, rest, end = panels[panel, WIDTH], panels[panel, REST], panels[panel, END]
        count, pivot, swaps = tops[end] - tops[rest], at(panels[panel, VALUES], 0), at(panels[panel, SWAPS], 0)
        own = at(x, places[members[panels[panel, FIRST]]] * parts)
        is_twin = kind == GENERAL and is_forward == is_transposed
        below = at(panels[panel, TWIN if is_twin else VALUES], width * width * parts)
        is_divided = is_twin or swaps[-1] == 0
        if is_forward and is_divided:
            _divide(blas, is_forward, width, columns, pivot, swaps, own, size)
        if count > 0:
            if is_forward:
                multiply(blas, False, count, width, columns, -1.0, below, width, own, size, 0.0, others, count)
            else:
                for j in range(columns * count * parts):
                    others[j] = 0.0
            for i in range(rest, end):
                theirs, ours = at(x, places[members[i]] * parts), at(others, (tops[i] - tops[rest]) * parts)
                if is_forward:
                    _add(columns, (tops[i + 1] - tops[i]) * parts, ours, count * parts, theirs, length)
                else:
                    _add(columns, (tops[i + 1] - tops[i]) * parts, theirs, length, ours, count * parts)
            if not is_forward:
                multiply(blas, True, count, width, columns, -1.0, below, width, others, count, 1.0, own, size)
        if kind == SYMMETRIC and not is_divided if is_forward else is_divided:
            _divide(blas, is_forward, width, columns, pivot, swaps, own, size)


@inner
def _divide(blas: Ints, is_forward: bool, width: int, columns: int, pivot: Any, swaps: Any, x: Any, size: int) -> None:
    """Forward by L or Pᵀ, and back by Lᵀ or P."""
    if swaps[-1] != 0:
        call(blas[GETRS], (PLAIN if is_forward else TRANSPOSED, width, columns, pivot, width, swaps, x, size, 0))
        return
    way = TRANSPOSED if is_forward else PLAIN
    if columns == 1:  # over twice as fast, since the triangle is not copied
        call(blas[TRSV], (UPPER, way, PLAIN, width, pivot, width, x, 1))
    else:
        call(blas[TRSM], (LEFT, UPPER, way, PLAIN, width, columns, 1.0, pivot, width, x, size))
