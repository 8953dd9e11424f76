"""Until api.py and columns/matching.py import from the package itself."""

from surefloor.scores.campaign.fitted import SequentialFit
from surefloor.scores.campaign.picking import Candidates

LearningFit = SequentialFit
__all__ = ["Candidates", "LearningFit"]
