from . import distributed as distributed
from .api import certify as certify
from .api import certify_outputs as certify_outputs
from .api import certify_scores as certify_scores
from .api import load as load
from .certificate import Certificate as Certificate
from .checking.audit import audit as audit
from .checking.average import average_guarantee as average_guarantee
from .checking.planning import plan as plan
from .errors import AssumptionRefuted as AssumptionRefuted
from .errors import InputError as InputError
from .errors import SurefloorError as SurefloorError
from .errors import SurefloorWarning as SurefloorWarning
from .methods.lipschitz import Lipschitz as Lipschitz
from .methods.margin import Margin as Margin
from .methods.risk import Monotone as Monotone
from .methods.scores.trust import trust_score as trust_score
from .methods.uniform_grid import Grid as Grid
from .methods.version_space import HypothesisClass as HypothesisClass
from .methods.version_space import Realizable as Realizable
from .reporting import plots as plots
from .reporting import report as report
from .research import distributions as distributions
from .research import theorem_2 as theorem_2
from .research.simulation import simulate as simulate
from .sklearn import CertifiedClassifier as CertifiedClassifier

__version__: str
