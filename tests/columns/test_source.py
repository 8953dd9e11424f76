"""How the files of a table are dealt to the tasks of a cluster."""

import polars as pl
import pytest

from surefloor.columns import source
from surefloor.tables import open_table


@pytest.mark.parametrize(
    ("files", "task_bytes", "tasks"), [(3, 2**20, 3), (64, 2**20, 16), (64, 1, 64)]
)
def test_only_many_small_files_share_a_task(tmp_path, monkeypatch, files, task_bytes, tasks):
    monkeypatch.setattr(source, "_TASK_BYTES", task_bytes)
    paths = [tmp_path / f"{number:02}.csv" for number in range(files)]
    for number, path in enumerate(paths):
        pl.DataFrame({"row": [100 + number]}).write_csv(path)
    with open_table(list(map(str, paths))) as table:
        dealt = source._tasks(table.parts())
        batches = [batch for parts in dealt for batch in source._read(parts, ["row"])]
    assert len(dealt) == tasks
    assert [int(batch.column("row").item()) for batch in batches] == list(range(100, 100 + files))
