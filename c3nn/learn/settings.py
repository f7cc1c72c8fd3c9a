"""Everything that decides how one experiment is learned. Imports nothing heavy."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from c3nn.errors import InputError
from c3nn.limits import MAX_FILTERS, MAX_ORDER, MAX_SIZE
from c3nn.schema import Strict


def _odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError("a filter's size must be odd")
    return size


Size = Annotated[int, Field(ge=1, le=MAX_SIZE), AfterValidator(_odd)]
Order = Annotated[int, Field(ge=1, le=MAX_ORDER)]
Filters = Annotated[int, Field(ge=1, le=MAX_FILTERS)]
Decay = Annotated[float, Field(gt=0, le=1)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Optimizer = Literal["Adam", "RMSprop", "SGD"]


class Architecture(Strict):
    """The model's shape."""

    filters: Filters = 1
    size: Size = 31
    order: Order = 4
    padding: Literal["zero", "valid", "periodic"] = "zero"


class Hyperparameters(Strict):
    """Round one's settings: Eq. 8's γ, and a learning rate that shrinks by φ each epoch."""

    gamma: float = Field(default=0.002, ge=0)
    learning_rate: PositiveFloat = 0.05
    phi: Decay = 0.6
    optimizer: Optimizer = "Adam"


class Search(Strict):
    """What tuning may choose from, as (lowest, highest). The defaults are the authors'.

    `order`, `size` (in steps of 4) and `filters` are tuned only where given.
    """

    gamma: tuple[PositiveFloat, PositiveFloat] = (1e-3, 10.0)
    learning_rate: tuple[PositiveFloat, PositiveFloat] = (1e-4, 1.0)
    phi: tuple[Decay, Decay] = (0.01, 1.0)
    optimizer: tuple[Optimizer, ...] = Field(default=("Adam", "RMSprop", "SGD"), min_length=1)
    order: tuple[Order, Order] | None = None
    size: tuple[Size, Size] | None = None
    filters: tuple[Filters, Filters] | None = None

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        for name, bounds in self:
            if name != "optimizer" and bounds and bounds[0] > bounds[1]:
                raise ValueError(f"{name} must be [lowest, highest], not {list(bounds)}")
        return self


class Split(Strict):
    """`test` is a number of groups or a fraction of them; `validation` a fraction of the rest."""

    validation: Fraction = 0.1
    test: PositiveInt | Fraction = 0.2


class Settings(Strict):
    """One experiment: the ladder, and the paper's filter unless `trainer` is None.

    The paper's trainer is tuned, unless its `hyperparameters` are given. `min_scale` removes all
    shorter waves: it is in arcminutes, for boxes in Mpc/h, or in pixels if they have no size.

    >>> Settings(model={"size": 11}, trainer=None, min_scale=20).model.order
    4
    """

    model: Architecture = Architecture()
    trainer: Literal["paper", "gauss_newton"] | None = "paper"
    min_scale: PositiveFloat | None = None
    hyperparameters: Hyperparameters | None = None
    search: Search = Search()
    trials: PositiveInt = 20
    epochs: PositiveInt = 100
    batch_size: int = Field(default=256, ge=4)
    split: Split = Split()
    resamples: int = Field(default=200, ge=20)
    seed: int = Field(default=0, ge=0)

    @property
    def tuned(self) -> bool:
        return self.trainer == "paper" and not self.hyperparameters

    @property
    def largest_size(self) -> int:
        """Of any filter that may be trained."""
        return self.search.size[1] if self.tuned and self.search.size else self.model.size

    @model_validator(mode="after")
    def _gauss_newton_has_nothing_to_set(self) -> Self:
        if self.trainer != "paper" and (self.hyperparameters or self.search != Search()):
            raise ValueError("hyperparameters and search are only for trainer: paper")
        return self


def settings_from_options(*, trials: int = 0, filters: int = 0, **options: Any) -> Settings:
    """Settings from the flat options of the commands and the estimators.

    With no `filters` and no `trials` there is only the ladder. Without trials, filters are trained
    by Gauss-Newton.
    """
    trainer = "gauss_newton" if filters else None
    options["filters"] = filters or 1
    model = {name: options.pop(name) for name in Architecture.model_fields if name in options}
    tuning = {"trials": trials} if trials else {"trainer": trainer}
    try:
        return Settings.model_validate({"model": model, **tuning, **options})
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{problem['loc'][-1]} = {problem['input']!r}: {cause}") from error
