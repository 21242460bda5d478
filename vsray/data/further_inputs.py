"""Other variables that a study's models read, from its own dataset or from a second one."""

from collections.abc import Mapping, Sequence

from vsray.data import alignment
from vsray.data.blocks import DistributedPanel
from vsray.data.context import Context
from vsray.data.scope import NothingThere, Scope
from vsray.errors import UserError, unknown
from vsray.network.clock import format_duration
from vsray.network.variables import folded, variable
from vsray.specs import View
from vsray.store.datasets import Dataset

ALL = ("all",)


def load(
    names: Sequence[str], view: View, context: Context, studied: Sequence[DistributedPanel]
) -> list[DistributedPanel]:
    """Read some variables on the grid of the `studied` ones. Any of several may be an input too.

    `all` passes over those that cannot be used. One that is named is refused with the reason.
    """
    study = studied[0].scope
    known = {folded(network.scope.variable): network for network in studied}
    networks = []
    refusals = []
    for key, (dataset, name) in _asked(names, context).items():
        if key in known:
            if len(studied) > 1:
                networks.append(known[key])
            else:
                reason = f"{name} is what the study is about. Its inputs are other variables."
                refusals.append(UserError(reason))
            continue
        try:
            networks.append(_on_grid_of(study, dataset, name, view))
        except UserError as refusal:
            refusals.append(refusal)
    if refusals and tuple(names) != ALL:
        raise refusals[0]
    source = context.others[0] if context.others else context.dataset
    if names and not any(network.scope.dataset is source for network in networks):
        raise refusals[-1] if refusals else UserError(f"None of --inputs is in {source.name}.")
    return networks


def _asked(names: Sequence[str], context: Context) -> Mapping[str, tuple[Dataset, str]]:
    """Return each input's dataset and its name there. `--source` has the last word."""
    datasets = [context.dataset, *context.others]
    every = {folded(name): (dataset, name) for dataset in datasets for name in dataset.variables}
    if tuple(names) == ALL:
        ordered = sorted(every.items(), key=lambda item: item[1][0] is not context.dataset)
        return dict(ordered)
    keys = {name: folded(variable(name).name) for name in names}
    for name, key in keys.items():
        if key not in every:
            raise unknown("variable for --inputs named", name, [each for _, each in every.values()])
    return {key: every[key] for key in keys.values()}


def _on_grid_of(study: Scope, dataset: Dataset, name: str, view: View) -> DistributedPanel:
    # --where picks the stations to study, and a weather station need not be among them.
    everywhere = view.model_copy(update={"where": None, "start": None, "end": None})
    scope = Scope.of(dataset, name, everywhere)
    alignment.shared_period([scope, study])
    if scope.step > study.step:
        raise UserError(
            f"The input {name} is measured every {format_duration(scope.step)}, which is more "
            f"rarely than the study's step. Leave it out, or use that as --step."
        )
    try:
        return DistributedPanel.load(alignment.aligned([study, scope], study.period)[1])
    except NothingThere:
        raise alignment.no_overlap([scope, study]) from None
