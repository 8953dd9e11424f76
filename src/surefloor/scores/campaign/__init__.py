"""Floors that stay valid while labels are chosen and arrive over time."""

from surefloor.scores.campaign.estimate import estimate_chosen
from surefloor.scores.campaign.public import SequentialCertificate
from surefloor.scores.campaign.starting import begin
