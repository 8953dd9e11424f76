"""Everything that one page is about."""

from dataclasses import dataclass
from functools import cached_property

from surefloor.certificate import Policy
from surefloor.checks.monitor import Watch
from surefloor.checks.verdict import Audit
from surefloor.report.misses import Misses
from surefloor.report.survey import Survey


@dataclass(frozen=True)
class Findings:
    """All but the policy is None unless the report was given new rows, or a monitor."""

    policy: Policy
    survey: Survey | None
    audit: Audit | None
    watch: Watch | None
    name: str | None  # of the new rows

    @cached_property
    def misses(self) -> Misses | None:
        """None unless some new rows are accepted, and their true classes are known."""
        if self.survey is None or not self.survey.outcomes.accepted_share:
            return None
        return Misses.of(self.policy, self.survey.outcomes)

    @property
    def labelled_audit(self) -> Audit | None:
        return self.audit if self.survey is not None and self.survey.labelled else None
