"""Writing runs as JSON and CSV."""

import csv
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ridgepde.errors import InputError
from ridgepde.files import as_cell, replacing
from ridgepde.problem_file.messages import printable


def check_folder(folder: Path, name: str) -> None:
    """Refuse, before the work, a folder in which NAME.json and NAME.csv cannot be written."""
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists() or path.is_symlink())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"cannot write in the folder {folder}: {error.strerror}. Choose another.") from None
    for suffix in (".json", ".csv"):
        if (folder / f"{name}{suffix}").is_dir():
            raise InputError(f"cannot write {folder / name}{suffix}: it is a folder. Move it, or choose another.")


def write_json(path: Path, data: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(data, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    # The byte-order mark is how spreadsheets know UTF-8.
    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)


def flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Columns such as report.tip[1], for the numbers in nested maps and lists."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from flattened(f"{name}.{key}", item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from flattened(f"{name}[{index}]", item)
    else:
        yield name, value


def as_text(value: Any) -> str:
    return printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _cell(value: Any) -> str:
    text = "" if value is None else as_text(value)
    return as_cell(text) if isinstance(value, str) else text
