"""A table, read here or on a cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from surefloor.columns.finder import Finder
from surefloor.data.batches import Batches, Stream
from surefloor.tables import Batch, Part, Table
from surefloor.tables.recoding import Recodes

_TASK_BYTES = 2**20
_FEW_TASKS = 16


@dataclass(frozen=True)
class TableSource:
    table: Table
    on_cluster: bool = False
    notes: list[str] = field(default_factory=list)  # what was guessed, for the caller to print
    labels: Table | None = None  # a second table, which holds the true labels
    id_name: str | None = None  # of the column that the two tables share; None joins by position
    recoded: set[str] = field(default_factory=set)  # the columns that --recode names

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.table)

    @cached_property
    def label_finder(self) -> Finder:
        return self.finder if self.labels is None else Finder(self.labels)

    def with_default_unit(self, roles: dict[str, str]) -> dict[str, str]:
        """The column flags, with the unit that --rows implies unless they name another."""
        unit = self.table.default_unit
        if unit is None or "unit" in roles:
            return roles
        note = f"the items of one row count as one unit, {unit!r} (--unit names another)"
        if note not in self.notes:
            self.notes.append(note)
        return roles | {"unit": unit}

    def add_recodes(self, recodes: Recodes, required: bool) -> None:
        for name, pairs in recodes.items():
            found = self.label_finder.lookup(name) or self.finder.lookup(name)
            if found:
                for finder in {self.finder, self.label_finder}:
                    finder.recodes.append((found.name, pairs))
                if required:
                    self.recoded.add(found.name)
            elif required:
                self.finder.find(name, "--recode")  # it raises

    def batches(self, columns: Sequence[str] | None) -> Batches[Batch]:
        if not self.on_cluster:
            self.table.expect_passes()
            return Stream(partial(self.table.batches, columns))
        from surefloor.distributed.partitions import of_streams

        tasks = _tasks(self.table.parts())
        return of_streams([Stream(partial(_read, parts, columns)) for parts in tasks])


def _tasks(parts: Sequence[Part]) -> list[list[Part]]:
    """The parts in order. Many small files share a task, which would cost more than one of them."""
    sizes = [part.source.size for part in parts]
    enough = min(_TASK_BYTES, sum(sizes) / _FEW_TASKS)
    tasks: list[list[Part]] = []
    held = enough
    for part, size in zip(parts, sizes, strict=True):
        if held >= enough:
            tasks.append([])
            held = 0
        tasks[-1].append(part)
        held += size
    return tasks


def _read(parts: Sequence[Part], columns: Sequence[str] | None) -> Iterator[Batch]:
    for part in parts:
        yield from part.batches(columns)
