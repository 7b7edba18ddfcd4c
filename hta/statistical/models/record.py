"""What a small model knows about itself in closed form."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar

import pymc as pm

from ...core.errors import InputError
from ...core.origin import Origin
from ..built_in import BuiltInModel, is_model
from ..dist.base import Distribution
from ..engine.structure import Structure
from ..fitted import fit_of

Posterior = Distribution | dict[Hashable, Distribution]


@dataclass(frozen=True, eq=False)
class Exact:
    """What is known of a small model without fitting it.

    Attributes:
        digest: That of the model's data and priors when it was built. The rest holds while they are the same.
        posterior: The posterior, by group if there are groups, if the priors are conjugate.
        log_marginal: The log marginal likelihood, likewise.
        vague: Whether a prior was scaled to the data, for want of one from the user.
    """

    builder: ClassVar[str] = "hta.models.proportions"
    name: ClassVar[str] = ""

    digest: str
    posterior: Posterior | None = None
    log_marginal: float | None = None
    vague: bool = False


class SmallModel(BuiltInModel[Exact], pm.Model):
    """A model from `hta.models`. One of transition probabilities has their `cycle_length`."""

    cycle_length: float | None = None

    def origin(self, variable: str) -> Origin:
        """Each variable records the cycle length, if there is one."""
        return Origin(cycle_length=self.cycle_length)

    def record(
        self, *, posterior: Posterior | None = None, log_marginal: float | None = None, vague: bool = False
    ) -> None:
        """Keep what is known of the model, once all its variables have been added."""
        self.evidence = Exact(Structure(self).stream_label, posterior, log_marginal, vague)


def exact_record(structure: Structure) -> Exact | None:
    """The record of a small model that has not been changed or extended since it was built."""
    if not isinstance(structure.model, SmallModel):
        return None
    record = structure.model.evidence
    with structure.using_data():
        return record if record.digest == structure.stream_label else None


def exact_posterior(model: Any) -> Posterior:
    """What is the posterior of a small model, in closed form?

    There is one if the prior is conjugate: a beta for `proportions`, a gamma for `rates`, a normal for
    `means` with known standard errors, a mixture of any one of those, or a Dirichlet for `multinomial`.

    Args:
        model: A model from `hta.models` whose data have not been changed, or its θ from `hta.fit`.

    Returns:
        A distribution as `hta.dist` builds them, or a dict of them by group.

    Examples:
        A uniform prior adds one to the 12 events, and one to the 28 people without the event.

        >>> trial = pd.DataFrame({"events": [12], "n": [40]})  # invented
        >>> hta.models.exact_posterior(hta.models.proportions(trial))
        Beta(alpha=13, beta=29)
    """
    record = exact_record(Structure(model) if is_model(model) else fit_of(model).structure)
    if record is None or record.posterior is None:
        raise InputError(
            "Only an unchanged, conjugate model from hta.models has an exact posterior. Use hta.fit."
        )
    return record.posterior
