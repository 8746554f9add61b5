"""Making the blocks of many patches and faces, in batches that threads or ranks share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, cast

from ridgepde.arrays import Floats
from ridgepde.formulations.galerkin.batches.seams import FaceBlock
from ridgepde.formulations.galerkin.batches.uniform_faces import shape_of_face, uniform_blocks
from ridgepde.formulations.galerkin.faces import FaceTerms, face_block
from ridgepde.formulations.galerkin.mixed.faces import MixedTerms
from ridgepde.formulations.galerkin.mixed.volume import MixedVolume
from ridgepde.formulations.galerkin.space import FaceSpace, PatchSpace, Space
from ridgepde.formulations.galerkin.volume import LocalBlock, VolumeBlock
from ridgepde.parallel.communicator import Communicator
from ridgepde.parallel.sharing import batches_of, shared
from ridgepde.spaces.basis import PatchBasis

State = Callable[[PatchSpace], Floats | None]
# The blocks of a batch have about this many entries, so that its arrays stay in the processor's cache.
BATCH_ENTRIES = 200_000


def volume_blocks(
    space: Space, parts: Sequence[PatchSpace], state: State, communicator: Communicator
) -> dict[PatchSpace, VolumeBlock]:
    kind = MixedVolume if space.subdomains.is_mixed else VolumeBlock

    def made(part: PatchSpace) -> VolumeBlock:
        block = kind.of(part, state(part))
        if space.is_large and part.law.is_constant:
            vars(part).pop("rule", None)
        return block

    def sent(part: PatchSpace) -> tuple[VolumeBlock, PatchBasis]:
        """Without the mesh that they refer to."""
        return replace(made(part), part=cast(Any, None)), replace(part.basis, span=cast(Any, None))

    if communicator.size == 1:
        return {part: made(part) for part in parts}  # mostly in Python, which threads cannot share
    blocks = {}
    for part, (block, basis) in zip(parts, shared(sent, parts, communicator, False), strict=True):
        part.basis, blocks[part] = replace(basis, span=part.span), replace(block, part=part)
    return blocks


def face_blocks(
    space: Space,
    faces: Sequence[FaceSpace],
    volumes: Mapping[PatchSpace, VolumeBlock],
    state: State,
    communicator: Communicator,
) -> dict[FaceSpace, FaceBlock]:
    terms = MixedTerms if space.subdomains.is_mixed else FaceTerms

    def size(face: FaceSpace) -> int:
        return BATCH_ENTRIES // sum(len(volumes[side].matrix) for side in face.sides) ** 2

    def general(face: FaceSpace) -> LocalBlock:
        return face_block(face, [volumes[side] for side in face.sides], [*map(state, face.sides)], terms)

    others = [face for face in faces if not face.is_batched]
    batches = batches_of((face for face in faces if face.is_batched), partial(shape_of_face, volumes=volumes), size)
    blocks = shared(partial(uniform_blocks, volumes=volumes), batches, communicator, True)
    blocks.append(shared(general, others, communicator, False))
    for volume in volumes.values() if space.is_large else ():
        vars(volume).pop("series", None)
        vars(volume.part.basis).pop("series", None)
    return dict(zip(chain(*batches, others), chain(*blocks), strict=True))
