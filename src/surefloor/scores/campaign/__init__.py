"""A campaign: floors that stay valid while labels are chosen, and arrive over time.

Proof: docs/proofs/sequential.md. `starting` fixes the bins of an unlabelled `pool`, and `units`
says which of its rows can count. Then each turn goes through:

    picking   which rows to label next, by the quotas of `steering`
    returns   the rows that came back, as outcomes; `slips` refuses mistyped labels
    ledger    one outcome for each id
    counts    what the counts in the bins prove, by the `standing` tests and the bets of `rounds`
    guard     lowers what the labels speak against

`fitted` is the state between turns. `choosing` takes it through the first step and `learning`
through the others. `public` is that state as users see it.
"""

from surefloor.scores.campaign.counts import estimate_chosen
from surefloor.scores.campaign.fitted import SequentialFit
from surefloor.scores.campaign.picking import Candidates
from surefloor.scores.campaign.public import SequentialCertificate
from surefloor.scores.campaign.starting import begin
