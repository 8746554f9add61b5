"""Making the blocks of many patches and faces, in batches that threads or ranks share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.faces import FaceTerms, face_block
from ridgepde.formulations.galerkin.mixed.faces import MixedTerms
from ridgepde.formulations.galerkin.mixed.volume import MixedVolume
from ridgepde.formulations.galerkin.space import FaceSpace, PatchSpace
from ridgepde.formulations.galerkin.uniform_faces import shape_of_face, uniform_blocks
from ridgepde.formulations.galerkin.volume import LocalBlock, VolumeBlock
from ridgepde.parallel.communicator import Communicator
from ridgepde.parallel.sharing import batches_of, shared

State = Callable[[PatchSpace], Floats | None]
# The blocks of a batch have about this many entries, so that its arrays stay in the processor's cache.
BATCH_ENTRIES = 150_000
# Below this many unknowns, the work on one patch is mostly Python's, which threads cannot share.
THREADED_UNKNOWNS = 60


def volume_blocks(
    parts: Sequence[PatchSpace], state: State, communicator: Communicator
) -> dict[PatchSpace, VolumeBlock]:
    def made(part: PatchSpace) -> tuple[Any, ...]:
        block = (MixedVolume if part.subdomains.is_mixed else VolumeBlock).of(part, state(part))
        return (block,) if communicator.size == 1 else (replace(block, part=_NONE), replace(part.basis, span=_NONE))

    is_threaded = all(part.law.is_constant for part in parts)
    is_threaded = is_threaded and sum(part.unknowns for part in parts) > THREADED_UNKNOWNS * len(parts)
    blocks = {}
    for part, (block, *basis) in zip(parts, shared(made, parts, communicator, is_threaded), strict=True):
        if basis:  # they have come without the mesh that they refer to
            block, _ = replace(block, part=part), vars(part).setdefault("basis", replace(basis[0], span=part.span))
        blocks[part] = block
    return blocks


def face_blocks(
    faces: Sequence[FaceSpace], volumes: Mapping[PatchSpace, VolumeBlock], state: State, communicator: Communicator
) -> dict[FaceSpace, LocalBlock]:
    def size(face: FaceSpace) -> int:
        return BATCH_ENTRIES // sum(len(volumes[side].matrix) for side in face.sides) ** 2

    def general(face: FaceSpace) -> LocalBlock:
        terms = MixedTerms if face.subdomains.is_mixed else FaceTerms
        return face_block(face, [volumes[side] for side in face.sides], [*map(state, face.sides)], terms)

    others = [face for face in faces if not face.is_batched]
    batches = batches_of((face for face in faces if face.is_batched), partial(shape_of_face, volumes=volumes), size)
    blocks = shared(partial(uniform_blocks, volumes=volumes), batches, communicator, True)
    blocks.append(shared(general, others, communicator, False))
    return dict(zip(chain(*batches, others), chain(*blocks), strict=True))


_NONE: Any = None
