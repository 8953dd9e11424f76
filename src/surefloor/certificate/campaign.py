"""What a certificate that goes on learning tells others about itself."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surefloor.certificate.storage import unpack
from surefloor.data.files import PathLike
from surefloor.data.hashing import Hashes
from surefloor.errors import InputError, counted

_LABELLED = (0, 1, 6)  # the outcomes in a ledger that are labels; see docs/file-format.md


@dataclass(frozen=True)
class CampaignView:
    """Offered by a fit that can be updated with more labels."""

    identity: str  # a digest of what its start fixed: the same after every update, in every release
    labelled_ids: Hashes  # `id_hashes` of the rows whose labels it has used


def protect_labels(path: PathLike, *kept: Hashes) -> None:
    """Refuse to write over a campaign with labels not in `kept`: it may be their only record."""
    try:
        if not Path(path).is_file():
            return
        with Path(path).open("rb") as file:
            ledger = unpack(file, os.fspath(path)).section("campaign").section("ledger")
        ids = ledger.ints("ids", None, low=-(2**63), high=2**63 - 1).view(np.uint64)
        labelled = np.isin(ledger.ints("outcome", len(ids)), _LABELLED)
        labelled &= ledger.ints("bin", len(ids), low=-1) >= 0
    except (InputError, OSError):  # it is no campaign
        return
    lost = np.count_nonzero(~np.isin(ids[labelled], np.concatenate([ids[:0], *kept])))
    if lost:
        raise InputError(
            f"{os.fspath(path)} is a campaign with {counted(int(lost), 'label')} that overwriting "
            "would lose; update that file, choose another output, or remove it first"
        )
