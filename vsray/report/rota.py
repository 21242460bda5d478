"""The report of `rota`."""

import math

from vsray.report.page import Columns, Page, Section, Table, about, percent, whole
from vsray.report.words import titled, with_unit
from vsray.results.rota import PlannedRota

_MOST_LISTED = 2000
_VISITS: Columns = {
    "first_day": "From",
    "last_day": "To",
    "unit": ("Unit", whole),
    "station": "Site",
    "name": "Name",
}
_ERRORS: Columns = {
    "station": "Site",
    "name": "Name",
    "mae": "Without visits",
    "visited_mae": "With visits",
}


def page(result: PlannedRota) -> Page:
    errors = result.errors.rename_axis("station").reset_index()
    sites = result.visits.drop_duplicates("station").set_index("station")
    errors = errors.join(sites.filter(["name"]), on="station")
    errors = errors.iloc[(errors["visited_mae"] - errors["mae"]).argsort(kind="stable")]
    sections = [
        Section(
            "The rota",
            f"Up to {_MOST_LISTED:,} visits are listed, and rota.csv has them all.",
            table=Table.of(result.visits[:_MOST_LISTED], _VISITS),
        ),
        Section(
            "The backtest, site by site",
            f"{titled('Mean absolute errors', result.subject.unit)} of linear models that saw only "
            "a third of the record, at either end, over the rest of it. A site counts by its "
            "estimates also while a unit is there.",
            table=Table.of(errors[:_MOST_LISTED], _ERRORS),
        ),
    ]
    gains = {"Gain of the rota": result.gain, "Gain of fixed sensors": result.fixed_gain}
    figures = {"Units": whole(result.units), "Days for a round": whole(result.round_days)}
    figures |= {label: percent(gain) for label, gain in gains.items() if not math.isnan(gain)}
    title = f"Rota for {result.plan}"
    step = "Hand rota.csv to the crew, and give each visit's readings to vsray refit."
    return Page(title, _lines(result), about(result.subject), figures, sections, next_steps=[step])


def _lines(result: PlannedRota) -> list[str]:
    lines = [
        f"With {result.units:,} portable units and visits of {result.visit_days} days, each of the "
        f"{result.sites:,} retired sites of {result.plan} is measured every "
        f"{result.round_days:,.0f} days."
    ]
    if math.isnan(result.gain):
        return [*lines, "The record is too short to test what that would gain."]
    before, after = (with_unit(error, result.subject.unit) for error in result.errors.mean())
    change = f"{abs(result.gain):.1%} {'less' if result.gain > 0 else 'more'}"
    lines.append(
        f"In a backtest on the plan's record, such a rota took their error from {before} to "
        f"{after}, which is {change}. The gain comes from sites that change, so it varies much "
        "from year to year."
    )
    if math.isnan(result.fixed_gain):
        return [*lines, "This run has no curve that tells what as many fixed sensors would gain."]
    better = "fixed sensors are" if result.fixed_is_better else "the rota is"
    lines.append(
        f"As many more fixed sensors would lower it by {result.fixed_gain:.1%}. By this record, "
        f"{better} the better use of the units."
    )
    return lines
