import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from surefloor.errors import InputError
from surefloor.support import locking
from surefloor.support.locking import locked


def test_writers_take_turns_so_that_no_change_is_lost(tmp_path):
    (path := tmp_path / "count").write_text("0")

    def add_one(_):
        with locked(path):
            count = int(path.read_text())
            time.sleep(0.01)
            path.write_text(str(count + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(4)))
    assert path.read_text() == "4"


def test_a_writer_that_waits_too_long_is_told_even_through_a_link(tmp_path, monkeypatch):
    monkeypatch.setattr(locking, "WAIT_SECONDS", 0.01)
    (link := tmp_path / "link").symlink_to(path := tmp_path / "file")
    with locked(path), pytest.raises(InputError, match="another run"), locked(link):
        pass
    with locked(link):
        pass


def test_a_missing_folder_is_refused_and_not_made(tmp_path):
    with pytest.raises(InputError, match="folder does not exist"), locked(tmp_path / "no" / "file"):
        pass
    assert not list(tmp_path.iterdir())
