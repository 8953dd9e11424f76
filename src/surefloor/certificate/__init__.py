"""What every certificate shares, and all that a kind needs to import to make one."""

from surefloor.certificate.assessment import Assessment, Explanation, Reason
from surefloor.certificate.assumption import Assumption
from surefloor.certificate.decisions import Policy
from surefloor.certificate.fit import Fit
from surefloor.certificate.header import Header
from surefloor.certificate.inputs import Input, Query, prediction_input
from surefloor.certificate.labelled import FeatureFit, LabelFit, Schema
from surefloor.certificate.promise import Clause, Guarantee, Topic
from surefloor.certificate.public import Certificate, LabelCertificate, as_certificate, fit_of
from surefloor.certificate.settings import Settings
from surefloor.certificate.storage import Contents
from surefloor.certificate.targets import TargetLike, Targets
