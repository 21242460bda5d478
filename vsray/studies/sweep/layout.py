"""How a sweep's options become steps, and its stations groups. All is checked before any trial."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from vsray.data.blocks import DistributedPanel, parts, side_by_side
from vsray.data.context import Context
from vsray.data.places import places_of, require_positions
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation.splits import CUTS, FEWEST_READINGS
from vsray.modelling.models import candidates
from vsray.modelling.predictor import Predictor
from vsray.modelling.protocols import SingleModel
from vsray.modelling.regression import FittedRegression
from vsray.modelling.windowed import Windowed
from vsray.network.panel import Panel
from vsray.plans.stored_plan import LEARNED
from vsray.specs import Sweep
from vsray.store.runs import Run
from vsray.studies.sweep.case import Group
from vsray.studies.sweep.space import NONE, Space
from vsray.studies.virtual_training_data import PHYSICAL

MOST_POOLED = 64
_MOST_SAMPLED = 6
_MOST_WINDOW = 2000


@dataclass(frozen=True)
class Tuned:
    """The plan whose virtual sensors of one variable a sweep tunes."""

    whole: Predictor
    kept: list[str]
    variable: str

    @classmethod
    def open(cls, spec: Sweep, context: Context) -> Self | None:
        if spec.plan is None:
            return None
        run = Run.open(context.store, spec.plan)
        summary = run.manifest.summary
        if "kept" not in summary:
            raise UserError(
                f"--plan {spec.plan} is a {run.manifest.study} run. Name one of `vsray select`."
            )
        if f"{LEARNED}.parquet" in run.manifest.files:
            raise UserError(
                f"A sweep of {spec.plan} would forget the measurements that it was refitted on. "
                f"Sweep {summary['refit_of']}, and then refit the result."
            )
        plan = cls(run.predictor(), summary["kept"], context.dataset.variable(spec.variable))
        if not plan.own.parts:
            raise UserError(f"The plan {spec.plan} has no virtual sensor of {spec.variable}.")
        return plan

    @property
    def own(self) -> Predictor:
        return self.whole.of_variable(self.variable)

    def renewed(self, tuned: Predictor) -> Predictor:
        """Its other variables stay as they were."""
        whole = self.whole
        others = (each for each in whole.parts if each.targets[0].variable != self.variable)
        return replace(
            tuned,
            parts=(*tuned.parts, *others),
            units=whole.units | tuned.units,
            quality_baselines=whole.quality_baselines | tuned.quality_baselines,
            stations=tuple(sorted({*whole.stations, *tuned.stations})),
        )


def rivals_of(plan: Predictor) -> list[str]:
    """The simple models, and those that the plan has now."""
    own = [
        part.fitted.model.name
        for part in plan.parts
        if isinstance(part.fitted, FittedRegression) and not part.fitted.own_code
    ]
    return list(dict.fromkeys(["profile", "ridge", *own]))


def check(
    spec: Sweep,
    scope: Scope,
    space: Space,
    models: Sequence[SingleModel],
    horizon: int,
    training: int | None,
) -> None:
    steps, needed = len(scope.grid), space.longest_window + horizon
    share = CUTS[0] if spec.folds == 1 else 1 / spec.folds / 3
    if needed >= (available := min(int(share * steps), training or steps, _MOST_WINDOW)):
        raise UserError(
            f"A window of {space.longest_window} steps and a horizon of {horizon} are too long: of "
            f"the record's {steps:,} steps, they must fit into {available:,}. Shorten --window."
        )
    if set(spec.augment) != {NONE} and (
        plain := [m.name for m in models if not isinstance(m, Windowed)]
    ):
        raise UserError(
            f"With --plan only the networks can train on synthetic windows, not {plain[0]}."
        )
    virtual = candidates([name for name in spec.train_from if name != PHYSICAL])
    require_positions(virtual, places_of(scope.stations, None))


def groups_of(
    spec: Sweep, network: DistributedPanel, plan: Predictor | None
) -> tuple[list[Group], int]:
    """The groups, and how many of the first ones the trials train on."""
    survey, grid = network.station_stats, network.scope.grid
    # In a random order, so that the first group is a fair sample.
    stations = survey[survey["readings"] > 0].sample(frac=1, random_state=spec.seed)
    judged = (stations["first_row"] < CUTS[0] * len(grid) / 2) & (
        stations["last_row"] >= (1 + CUTS[1]) / 2 * len(grid)
    )
    judged &= (stations["readings"] >= FEWEST_READINGS) & (stations["spread"] > 0)
    if not judged.any():
        raise UserError(
            f"No station has {FEWEST_READINGS} varying readings that span the record, to train, "
            "validate and test on. Choose the period with --start and --end."
        )
    if plan:
        lists = [
            ([c.station for c in each.inputs], [c.station for c in each.targets])
            for each in plan.parts
        ]
        if absent := {s for pair in lists for own in pair for s in own} - set(survey.index):
            raise UserError(f"The plan's station {min(absent)} has no readings in this study.")
        lists.sort(key=lambda pair: not (pair[0] and judged.reindex(pair[1]).any()))
    else:
        # One that has too few readings for a model of its own can still use a pooled one.
        others = ~judged & (stations["readings"] >= FEWEST_READINGS * spec.per_station)
        ordered = [*stations.index[judged], *stations.index[others]]
        lists = [
            ([], sorted(part)) for part in parts(ordered, 1 if spec.per_station else MOST_POOLED)
        ]
    blocks = network.regrouped([inputs + targets for inputs, targets in lists])
    helpers = _others(spec, network, list(stations.index))
    groups = [Group(block.panel, *pair, helpers) for block, pair in zip(blocks, lists, strict=True)]
    usable = sum(
        bool(judged.reindex(each.targets).any() and (each.inputs or not plan)) for each in groups
    )
    return groups, max(min(usable, _MOST_SAMPLED if spec.per_station else 2 if plan else 1), 1)


def _others(spec: Sweep, network: DistributedPanel, stations: list[str]) -> tasks.Ref[Panel] | None:
    """What virtual sensors go by, where a group's own stations will not do."""
    if set(spec.train_from) == {PHYSICAL} or (len(stations) > 1 and not spec.per_station):
        return None
    if len(stations) > 1:
        return network.regrouped([stations[: 4 * MOST_POOLED]])[0].panel
    blocks = [
        other.regrouped([stations])[0].panel
        for other in network.other_variables(spec)
        if stations[0] in other.station_stats.index
    ]
    return tasks.submit(side_by_side, *blocks) if blocks else None
