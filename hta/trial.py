"""Cost-effectiveness from the patients of a trial."""

from .statistical.trial.comparison import compare
from .statistical.trial.decision import outcomes, psa, tipping_point
from .statistical.trial.model import trial_model
from .statistical.trial.pointwise import predict
from .statistical.trial.resampling import bootstrap
from .statistical.trial.utilities import qalys

__all__ = ["bootstrap", "compare", "outcomes", "predict", "psa", "qalys", "tipping_point", "trial_model"]
