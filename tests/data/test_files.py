import os
import subprocess
import sys
from pathlib import Path

import pytest

from surefloor.data.files import new_folder, require_writable
from surefloor.errors import InputError


def test_a_folder_that_cannot_be_written_is_refused_at_once(tmp_path, monkeypatch):
    require_writable(tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())

    def read_only(*_, **__):  # permissions would not stop a test that runs as root
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr(os, "open", read_only)
    with pytest.raises(InputError, match=r"out\.csv: Read-only file system"):
        require_writable(tmp_path / "out.csv")


def test_an_empty_folder_is_replaced_where_a_rename_cannot_do_it(tmp_path, monkeypatch):
    def as_on_windows(source, target):
        if Path(target).is_dir():
            raise PermissionError(13, "Access is denied")
        Path(source).rename(target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    (tmp_path / "out").mkdir()
    with new_folder(tmp_path / "out") as draft:
        (draft / "part").touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["out", "part"]


REPLACE = """
import sys
from surefloor.data.files import replacing
with replacing(sys.argv[1]) as draft:
    draft.write_text("new")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdout")
@pytest.mark.parametrize("output", ["/dev/stdout", "/dev/fd/1", "link.csv"])
def test_a_log_behind_standard_output_is_never_replaced(tmp_path, output):
    (log := tmp_path / "log").write_text("earlier")
    (tmp_path / "link.csv").symlink_to("/dev/stdout")
    with log.open("a") as stream:
        command = [sys.executable, "-c", REPLACE, output]
        done = subprocess.run(command, stdout=stream, stderr=subprocess.PIPE, cwd=tmp_path)
    assert b"a device or a stream; name a file" in done.stderr
    assert log.read_text() == "earlier"
