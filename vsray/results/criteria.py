"""What a plan was asked to meet, by which its sensors are judged whenever they are retrained."""

from dataclasses import dataclass

from vsray.evaluation.limits import Limit, limits_of


@dataclass(frozen=True)
class Criteria:
    """The options of `select` that outlast it. A later run hands them on as its `criteria`."""

    max_error: str | None
    average: str | None
    covariates: list[str] | None
    limits: dict[str, dict[str, float | None]]
    """By variable and span."""
    source: str | None = None
    """The dataset that further inputs came from."""

    def limits_of(self, variable: str, year: int) -> list[Limit]:
        return limits_of(variable, year, self.limits.get(variable, {}))
