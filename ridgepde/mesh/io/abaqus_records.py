"""Where each element starts in the data lines of an Abaqus *Element."""

from __future__ import annotations

import re

import numpy as np

from ridgepde.arrays import Ints, Mask
from ridgepde.mesh.io.numbers import cut_short, line_ends, parse

FULL_LINE = 16  # the most numbers that a line may hold


def element_rows(data: str, name: str, size: int, warnings: list[str]) -> Ints:
    """Rows of a label and `size` nodes. An element may take several lines, and may list nodes that its type lacks."""
    text, width = data.replace(",", " "), size + 1
    values, ends = parse(text, np.int64), line_ends(text.encode())
    if len(values) and len(values) % width == 0 and _is_regular(values[::width], ends % width == 0):
        return values.reshape(-1, width)
    starts = _starts(data, ends, width)
    if not len(starts):
        raise cut_short(f"the {name} elements do not have {size} nodes each")
    warnings.append(f"Some {name} elements list more than {size} nodes. As in CalculiX, the rest were left out.")
    return values[starts[:, None] + np.arange(width)]


def _is_regular(labels: Ints, ends_a_row: Mask) -> bool:
    """Whether every row ends a line, or lines hold several whole rows, as labels that count up then show."""
    return ends_a_row.sum() == len(labels) or bool(ends_a_row.all() and (np.diff(labels) == 1).all())


def _starts(data: str, ends: Ints, width: int) -> Ints:
    """The place of each label among the numbers; none if an element is short of nodes."""
    counts = np.diff(ends, prepend=0).tolist()
    commas = [line.rstrip().endswith(",") for line in re.findall(r"\d.*", data)]
    starts, held = [], 0
    # A line's meaning depends on all those before it, since some writers end every line with a comma.
    for line, (end, count, has_comma) in enumerate(zip(ends.tolist(), counts, commas, strict=True)):
        if not held:
            starts.append(end - count)
        held += count
        if held < width and not has_comma:
            return np.empty(0, int)
        is_tail_next = line + 1 < len(counts) and counts[line + 1] < width and not commas[line + 1]
        if held == width or (held > width and not (has_comma and (count == FULL_LINE or is_tail_next))):
            held = 0
    return np.array([] if 0 < held < width else starts, int)
