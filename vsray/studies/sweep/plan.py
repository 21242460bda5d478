"""The plan whose virtual sensors of one variable a sweep tunes."""

from dataclasses import dataclass, replace
from typing import Self

from vsray.data.context import Context
from vsray.errors import UserError
from vsray.modelling.models import candidates
from vsray.modelling.predictor import Predictor
from vsray.modelling.protocols import Model
from vsray.plans.stored_plan import StoredPlan
from vsray.specs import Sweep


@dataclass(frozen=True)
class TunedPlan:
    stored: StoredPlan
    predictor: Predictor
    """The plan's models of the variable."""
    untrusted: list[str]
    """The user's classes in those models that the request does not name, and so cannot load."""

    @classmethod
    def open(cls, name: str, spec: Sweep, context: Context) -> Self:
        stored = StoredPlan.open(context.store, name, "--plan")
        if stored.learned is not None:
            raise UserError(
                f"A sweep of {name} would forget the measurements that it was refitted on. "
                f"Sweep {stored.refit_of}, and then refit the result."
            )
        predictor = stored.predictor.of_variable(context.dataset.variable(spec.variable))
        if not predictor.parts:
            raise UserError(f"The plan {name} has no virtual sensor of {spec.variable}.")
        classes = {code for part in predictor.parts for code in part.fitted.own_code}
        return cls(stored, predictor, sorted(classes - set(spec.own_code())))

    def baselines(self) -> dict[str, Model]:
        """Return by name the simple models, and those that the plan has now."""
        models = {model.name: model for model in candidates(["profile", "ridge"])}
        for part in self.predictor.parts:
            model = part.fitted.model.unaugmented  # an earlier sweep's synthetic windows are gone
            if set(part.fitted.own_code).isdisjoint(self.untrusted):
                models[model.name] = model
        return models

    def renewed(self, tuned: Predictor) -> Predictor:
        """Return the plan with the tuned models. All its other virtual sensors stay as they are."""
        before = self.stored.predictor
        unchanged = before.parts_without(set(tuned.targets))
        return replace(
            tuned,
            parts=(*tuned.parts, *unchanged),
            promises=before.promises,
            units=before.units | tuned.units,
            quality_baselines=before.quality_baselines | tuned.quality_baselines,
            stations=tuple(sorted({*before.stations, *tuned.stations})),
        )
