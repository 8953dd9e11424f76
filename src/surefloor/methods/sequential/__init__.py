"""Floors that stay valid while labels are chosen and arrive over time."""

from surefloor.methods.sequential.estimate import estimate_chosen
from surefloor.methods.sequential.public import SequentialCertificate
from surefloor.methods.sequential.starting import begin
