"""Writing a file so that a failure leaves the earlier one whole, and users' text stays text."""

import errno
import os
import platform
import re
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# A draft's name holds its writer's machine and process, so that a later run can tell when it was abandoned.
DRAFT = re.compile(r"\.ridgepde-draft-(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-[0-9a-f]{8}(?:\..*)?")
ABANDONED_SECONDS = 24 * 3600  # for a writer that cannot be asked, as on another machine


@contextmanager
def replacing(path: str | os.PathLike[str], is_first: bool = True) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    Of many files in one folder, only the first need look for abandoned drafts.
    """
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    if is_first and not DRAFT.fullmatch(target.name):
        _remove_abandoned(target.parent)
    draft = target.with_name(f".ridgepde-draft-{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:8]}{target.suffix}")
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        if error.filename is not None and str(error.filename) not in (str(draft), str(draft.absolute())):
            raise
        # A full disk names no file, and other failures name the draft, which the user has never heard of.
        raise OSError(error.errno or errno.EIO, error.strerror or str(error), str(target)) from error
    finally:
        with suppress(OSError):  # it would hide the failure to write
            draft.unlink()


def as_cell(text: str) -> str:
    """For a CSV file, with a mark before what a spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _machine() -> str:
    return f"{zlib.crc32(platform.node().encode()):08x}"


def _remove_abandoned(folder: Path) -> None:
    """A killed run cannot remove its drafts, so the next one to write in the folder does."""
    for draft in folder.glob(".ridgepde-draft-*"):
        if name := DRAFT.fullmatch(draft.name):
            with suppress(OSError):  # another run's or another user's
                is_old = time.time() - draft.stat().st_mtime > ABANDONED_SECONDS
                if is_old or (name["machine"] == _machine() and _has_ended(int(name["process"]))):
                    draft.unlink()


def _has_ended(process: int) -> bool:
    if os.name != "posix":  # there, signal 0 is more than a question
        return False
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return True
    return False
