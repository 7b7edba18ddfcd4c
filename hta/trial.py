"""Cost-effectiveness from the patients of a trial.

`qalys` turns visits into each patient's effect, and `trial_model` models costs and effects together. `psa`
and `outcomes` take its fit on to a decision, and `tipping_point` varies what it assumes of missing outcomes.
`bootstrap`, `compare` and `predict` check the model.
"""

from .statistical.trial.comparison import Comparison, compare
from .statistical.trial.decision import outcomes, psa, tipping_point
from .statistical.trial.model import trial_model
from .statistical.trial.pointwise import predict
from .statistical.trial.resampling import bootstrap
from .statistical.trial.utilities import qalys

__all__ = [
    "Comparison",
    "bootstrap",
    "compare",
    "outcomes",
    "predict",
    "psa",
    "qalys",
    "tipping_point",
    "trial_model",
]
