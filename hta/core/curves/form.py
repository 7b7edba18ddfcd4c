"""The form of a fitted survival model: all that is needed to turn its parameters into a curve."""

from dataclasses import dataclass

from ..errors import unknown
from .families import FAMILIES, Family, Spline


@dataclass(frozen=True)
class Covariate:
    """A column that a model adjusts for. A category has `levels`, of which the first is the reference."""

    name: str
    levels: tuple[str, ...] = ()

    @property
    def terms(self) -> list[str]:
        """The labels of its coefficients: one for a number, and one for each level but the reference."""
        if not self.levels:
            return [self.name]
        return [f"{self.name}={level} vs {self.levels[0]}" for level in self.levels[1:]]


@dataclass(frozen=True)
class SurvivalForm:
    """The choices that define a survival model. They also decide what its variables are called in θ."""

    family_name: str
    endpoint: str | None = None  # such as "os"
    size: int | None = None  # the number of a spline's inner knots, or of a piecewise model's cuts
    cure: bool = False
    joint: bool = False  # whether the arms share one curve, with a hazard ratio or a time ratio
    excess: bool = False  # whether the hazard is in excess of the general population's
    covariates: tuple[Covariate, ...] = ()
    time_unit: str | None = None  # of the data, as in `core/time_units.py`
    named_arms: bool = False  # whether the arms came from a column, so that even a lone one has a name

    @property
    def family(self) -> type[Family]:
        """The family's entry in the table of families."""
        if self.family_name not in FAMILIES:
            raise unknown("survival family", self.family_name, FAMILIES)
        return FAMILIES[self.family_name]

    @property
    def label(self) -> str:
        """Such as "spline2_cure"."""
        family = self.family_name if self.size is None else f"{self.family_name}{self.size}"
        traits = {"cure": self.cure, "joint": self.joint, "excess": self.excess}
        return "_".join([family, *(trait for trait, holds in traits.items() if holds)])

    @property
    def title(self) -> str:
        """Such as "Spline, 2 inner knots, cure"."""
        parts = [self.family.title]
        if self.size is not None:
            noun = "inner knot" if self.family is Spline else "cut"
            parts.append(f"1 {noun}" if self.size == 1 else f"{self.size} {noun}s")
        traits = {"cure": self.cure, "arms jointly": self.joint, "excess hazard": self.excess}
        return ", ".join([*parts, *(trait for trait, holds in traits.items() if holds)])

    @property
    def name(self) -> str:
        """The label with its endpoint, such as "os_weibull". No two models in one θ have the same."""
        return self.dim(self.label)

    @property
    def prefix(self) -> str:
        """What the name of each of the model's variables starts with."""
        return f"{self.name}_"

    @property
    def variables(self) -> list[str]:
        """The names in θ of the family's own parameters."""
        return [self.prefix + parameter.name for parameter in self.family.parameters]

    @property
    def chosen_variable(self) -> str:
        """In an average of models, the name of the variable that is 1 in the draws that follow this one."""
        return self.prefix + "chosen"

    def dim(self, name: str) -> str:
        """Endpoints have dimensions of their own, so that they need not have the same arms or covariates."""
        return name if self.endpoint is None else f"{self.endpoint}_{name}"
