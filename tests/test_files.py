import errno
import os
import subprocess
import sys

import pytest

from ridgepde.files import replacing


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), OSError("No space left")])
def test_a_failed_write_names_its_file_and_leaves_the_earlier_one(tmp_path, failure):
    (path := tmp_path / "table.csv").write_text("earlier")
    with pytest.raises(OSError, match="No space left") as caught, replacing(path) as outer, replacing(outer) as draft:
        draft.write_text("half")
        raise failure
    assert caught.value.filename == str(path)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "earlier")]


def test_a_failure_keeps_its_kind_and_the_name_of_another_file(tmp_path):
    (folder := tmp_path / "taken").mkdir()
    with pytest.raises(IsADirectoryError) as caught, replacing(folder) as draft:
        draft.touch()
    assert "draft" not in str(caught.value) and caught.value.filename == str(folder)
    with pytest.raises(FileNotFoundError, match="absent"), replacing(tmp_path / "new"):
        (tmp_path / "absent").read_text()


def test_the_next_write_removes_the_draft_of_a_killed_run_and_no_other(tmp_path):
    script = "import os, sys; from ridgepde.files import replacing\n"
    script += "with replacing(sys.argv[1]) as draft: draft.touch(); os._exit(0)"
    remote, stale = (tmp_path / f".ridgepde-draft-00000000-999999999-0000000{number}.npz" for number in (1, 2))
    with replacing(tmp_path / "live.txt") as live:
        for path in live, remote, stale, tmp_path / ".mine":
            path.touch()
        subprocess.run([sys.executable, "-c", script, tmp_path / "killed.npz"], check=True)
        os.utime(stale, (0, 0))
        assert len(list(tmp_path.iterdir())) == 5
        with replacing(tmp_path / "next.txt") as draft:
            draft.touch()
    assert {path.name for path in tmp_path.iterdir()} == {"live.txt", "next.txt", ".mine", remote.name}
