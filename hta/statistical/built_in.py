"""What a built-in statistical model is, and what it offers to fitting, model comparison and reports."""

from typing import Any, ClassVar, Generic, Protocol, TypeVar

import xarray as xr

from ..core.arguments import Floats
from ..core.errors import InputError
from ..core.origin import Origin


class Evidence(Protocol):
    """The checked data that a built-in model was built from, with the choices that define the model."""

    builder: ClassVar[str]  # the function that makes such a model, for messages

    @property
    def name(self) -> str:
        """What tells this model from others of its kind in one θ."""


AnyEvidence = TypeVar("AnyEvidence", bound=Evidence)


class BuiltInModel(Generic[AnyEvidence]):
    """A model that hta builds. Each kind inherits from this and from `pm.Model`, so it is an ordinary model.

    The defaults here suit a model that has nothing special to say.
    """

    evidence: AnyEvidence

    # What reports cite as the source of the parameters, unless `hta.fit` is given one.
    source: ClassVar[str] = "Statistical model"
    # Whether the likelihood is one sum, whose terms only `pointwise_log_likelihood` can give.
    sums_likelihood: ClassVar[bool] = False

    def current_evidence(self) -> AnyEvidence:
        """`evidence`, with any weights and priors that `pm.set_data` has changed since it was built."""
        return self.evidence

    def sampler_settings(self) -> dict[str, Any]:
        """The `tune`, `target_accept` and `low_rank` that suit this model, where the usual ones do not."""
        return {}

    def convergence_advice(self) -> str:
        """What a user who cannot rewrite the model can do if it does not converge."""
        return "The data say little of these parameters. Give them more informative priors."

    def origin(self, variable: str) -> Origin:
        """What the model knows of one of its variables. `hta.fit` adds how it was sampled."""
        return Origin()

    def pointwise_log_likelihood(self, posterior: xr.Dataset) -> Floats:
        """The log likelihood by draw and by patient or study, for cross-validation."""
        raise NotImplementedError

    def check_setting(self, data_name: str, element: str, value: float) -> None:
        """Refuse a new value for an element of a `pm.Data` if the builder would have refused it."""
        if data_name.endswith("_sigma") and not value > 0:
            raise InputError(f"{element!r} is {value:g}, but a standard deviation must be above 0.")


def is_model(source: Any) -> bool:
    """Whether this is a PyMC model, built-in or not. It does not load PyMC to find out."""
    return any(kind.__module__ == "pymc.model.core" for kind in type(source).__mro__)
