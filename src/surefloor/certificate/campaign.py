"""What a certificate that goes on learning tells the monitor about itself."""

from dataclasses import dataclass

from surefloor.data.hashing import Hashes


@dataclass(frozen=True)
class CampaignView:
    """Offered by a fit that can be updated with more labels."""

    identity: str  # a digest of what its start fixed: the same after every update, in every release
    labelled_ids: Hashes  # `id_hashes` of the rows whose labels it has used
