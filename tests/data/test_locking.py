import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from surefloor.data import locking
from surefloor.data.files import replacing
from surefloor.data.locking import locked
from surefloor.errors import InputError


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


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give files away")
def test_the_next_member_of_a_team_can_use_the_lock_and_the_file(tmp_path):
    (path := tmp_path / "file").touch(0o660)
    os.chown(path, 1234, 5678)
    with locked(path), replacing(path) as draft:
        draft.write_text("new")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)
    assert all(lock.stat().st_mode & 0o666 == 0o666 for lock in tmp_path.glob(".*.lock"))
