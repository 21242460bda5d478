"""Requests that make synthetic data, and that try many models."""

from importlib.util import find_spec
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from vsray import names
from vsray.errors import UserError, unknown
from vsray.methods.generators import GENERATORS
from vsray.sources.options import Accepts, Names, Renames, pairs
from vsray.specs.base import Mapped, Study
from vsray.specs.fields import Duration, Length, Lengths, Name, TableFile
from vsray.specs.model_names import ModelNames

PHYSICAL = "physical"
_CONTEXTS = ("week", "related")


def _choices(value: Any) -> Any:
    """Read `a=1|2,b=3` as lists of text, by name. A lone value is a list of one."""
    if not isinstance(given := pairs(value), dict):
        return given
    lists = {
        name: each
        if isinstance(each, list | tuple)
        else str(each or ("0" if each == 0 else "")).split("|")
        for name, each in given.items()
    }
    return {
        name: [str(item).strip() for item in each if item != ""] for name, each in lists.items()
    }


_Space = Annotated[
    dict[str, tuple[str, ...]], BeforeValidator(_choices), Accepts("str | dict[str, Any]")
]


def check_generators(asked: tuple[str, ...]) -> None:
    for name in (member for each in asked if each != "none" for member in each.split("+")):
        if name not in GENERATORS and not names.is_users_own(name):
            raise unknown("generator", name, GENERATORS)
        if name == "ctgan" and find_spec("ctgan") is None:
            raise UserError(
                "The generator ctgan needs its package, and that needs Python 3.13 or less."
            )


class Source(NamedTuple):
    """What a model or a generator learns from, as `--train-from` names it."""

    physical: bool
    virtual: str
    """The model of the virtual sensors, if there are any."""

    @classmethod
    def of(cls, name: str) -> "Source":
        first, _, rest = name.partition("+")
        return cls(True, rest) if first == PHYSICAL else cls(False, name)


def _check_sources(asked: tuple[str, ...]) -> None:
    from vsray.modelling.models import named

    for source in map(Source.of, asked):
        if source.virtual:
            named(source.virtual)


class Augment(Study):
    """Write synthetic windows of readings, and measure how like the real ones they are.

    Example: vsray augment weather --variable temperature,humidity --generator vae -o synthetic.csv
    """

    command = "augment"
    runner = "vsray.studies.augment:run"
    reporter = "vsray.report.augmentation:page"
    writer = "vsray.studies.augment:write"

    variable: Names = Field(min_length=1)
    """The variable, or several that are generated together, as A,B."""
    generator: str = "diffusion"
    """Also kde, copula, vae, ctgan, timegan, gaussian, a mixture such as vae+ctgan, or
    module:Class."""
    settings: Renames = Field(default_factory=dict)
    """The generator's own, as epochs=50,batch=32."""
    window: Length | None = None
    """A window's length, in steps or as a duration. By default a day, within 7 to 24 steps."""
    count: int = Field(default=1000, ge=1, le=200_000)
    """How many windows."""
    train_from: str = "physical"
    """Learn from the physical readings, from virtual sensors of this model, or from
    both, as physical+MODEL."""
    output: TableFile | None = None
    """Write the windows: .csv or .parquet."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        check_generators((self.generator.replace("none", "(none)"),))
        _check_sources((self.train_from,))
        return self

    def model_names(self) -> list[str]:
        return [self.train_from]

    def own_code(self) -> list[str]:
        return names.users_own(self.generator) + super().own_code()


class Sweep(Study, Mapped):
    """Try models, settings and training data on Ray Tune, and keep the best forecaster.

    Example: vsray sweep weather --variable temperature --models bigru,tft --augment none,vae
    --trials 12
    """

    command = "sweep"
    runner = "vsray.studies.sweep.study:run"
    reporter = "vsray.report.sweeping:page"
    incidental = ("max_concurrent", "cpus_per_trial", "gpus_per_trial", "mlflow")

    variable: str
    """The variable."""
    models: ModelNames = Field(default=("mlp", "bilstm", "bigru", "tft"), min_length=1)
    """The models to try, as A,B: names from the docs, scikit-learn regressors, or module:Class.
    Default: mlp,bilstm,bigru,tft."""
    augment: Names = Field(default=("none",), min_length=1)
    """The generators of further training data to try, as none,vae,ctgan."""
    train_from: ModelNames = Field(default=("physical",), min_length=1)
    """What to train on: the physical readings, virtual sensors of these models, or both, as
    physical+MODEL."""
    space: _Space = Field(default_factory=dict)
    """Settings to try, as "hidden=16|32,rate=0.001..0.01,vae.epochs=50"."""
    search: Literal["random", "grid", "optuna"] = "random"
    """How trials are drawn from the space."""
    trials: int | None = Field(default=None, ge=1, le=10_000)
    """At most this many. By default 12, or the whole grid."""
    time_limit: Duration | None = None
    """Stop the trials after this long: 30min, for example."""
    asha: bool = True
    """Stop the trials that lag behind, after a ninth and a third of their epochs."""
    horizon: Lengths | None = None
    """How far ahead to forecast, in steps or as a duration, or every lead of a range such as
    1h..24h. By default one step."""
    window: Length | None = None
    """How much of the past a model reads. By default a day, within 7 to 24 steps, or as much as a
    range of leads is long."""
    context: Names = _CONTEXTS
    """What else a forecaster reads of its variable: the `week` before, `related` stations, both
    (the default) or `none`."""
    inputs: Names = ()
    """Other variables that a forecaster reads up to the present, as A,B or `all`."""
    future: Names = ()
    """Variables that it also reads for the steps that it forecasts, such as a weather forecast."""
    source: Name | None = None
    """Another dataset that has some of the --inputs or --future, or of the inputs of --plan."""
    mean: bool = True
    """Let the mean of the best few trials compete too."""
    train_for: Length | None = None
    """Train on only this much of the latest training data: 14d, for example."""
    folds: int = Field(default=1, ge=1, le=20)
    """Score on this many blocks of time in turn, instead of on the record's end."""
    seeds: int = Field(default=3, ge=0, le=50)
    """How often the finalists are trained again, to tell whether augmentation helps."""
    per_station: bool = False
    """Fit a model for each station, instead of one for them all."""
    plan: Name | None = None
    """Tune this selection's virtual sensors, instead of a forecaster."""
    trust: Names = ()
    """The module:Class of the plan's own model, which competes only if it is named."""
    workers: int | None = Field(default=None, ge=1, le=10_000)
    """Train the best network over all stations on this many workers of Ray Train."""
    max_concurrent: int | None = Field(default=None, ge=1)
    """At most this many trials at once."""
    cpus_per_trial: float = Field(default=1, gt=0, le=1024)
    """The cores of one trial."""
    gpus_per_trial: float = Field(default=0, ge=0, le=1)
    """Its share of a GPU, such as 0.25."""
    mlflow: str | None = None
    """Also log the trials to this MLflow tracking URI."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        from vsray.methods.sequence import NETWORKS
        from vsray.modelling.models import forecaster, tunable

        check_generators(self.augment)
        _check_sources(self.train_from)
        for name in self.models:
            (tunable if self.plan else forecaster)(name)
        if odd := set(self.context) - {*_CONTEXTS, "none"}:
            raise unknown("context", min(odd), [*_CONTEXTS, "none"])
        if self.source and not (self.inputs or self.future or self.plan):
            raise UserError("--source needs --inputs or --future: the variables to take from it.")
        if "all" in self.future:
            raise UserError("--future must name its variables, since few are known ahead.")
        if self.plan and (self.inputs or self.future or self.context != _CONTEXTS):
            raise UserError(
                "--plan has its own inputs. Leave out --inputs, --future and --context."
            )
        if self.folds == 2:
            raise UserError("--folds needs at least 3 blocks: to train, validate and test.")
        if self.folds > 1 and self.search == "optuna":
            raise UserError(
                "With --folds, Optuna would learn from the test blocks. Use --search grid or "
                "random."
            )
        if self.plan and (
            self.horizon or self.step or self.per_station or self.train_from != ("physical",)
        ):
            raise UserError(
                "--plan has its own step and stations, and looks at the present. Leave out "
                "--horizon, --step, --train-from and --per-station."
            )
        if self.workers and (self.plan or self.per_station or self.folds > 1):
            raise UserError(
                "--workers trains one forecaster for all stations. Leave out --plan, "
                "--per-station and --folds."
            )
        if self.workers and NETWORKS.keys().isdisjoint(self.models):
            raise UserError("--workers needs a network among --models.")
        if self.cpus_per_trial > 1 and self.cpus_per_trial % 1:
            raise UserError("--cpus-per-trial above 1 must be a whole number.")
        return self

    def model_names(self) -> list[str]:
        return [*self.models, *self.train_from]

    def own_code(self) -> list[str]:
        return super().own_code() + names.users_own(*self.augment, *self.trust)

    def other_datasets(self) -> list[str]:
        return [self.source] if self.source else []

    def other_runs(self) -> list[str]:
        return [self.plan] if self.plan else []
