"""The report of `infer`."""

import numpy as np

from vsray.errors import listing
from vsray.evaluation import significance
from vsray.report import comparison
from vsray.report.naming import Names
from vsray.report.page import Page, Section, Table, about
from vsray.report.words import capitalised, spoken, with_unit
from vsray.results.inference import Gain, Inference

_MODALITIES = {
    "input": "Input",
    "mutual_information": "Mutual information (nats)",
    "phase": "Phase (°)",
    "similarity": "Similarity",
}


def page(result: Inference) -> Page:
    subject = result.subject
    density = Section(
        "Information density",
        f"What each input's network mean shares with that of {spoken(subject.variable)} in the "
        "training period. A shared daily or yearly cycle counts too, so only the test against the "
        "calendar shows a real gain.",
        table=Table.of(result.modalities, _MODALITIES),
    )
    sensors = result.comparison.targets.copy()
    sensors["inputs_help"] = np.where(sensors["inputs_help"], "yes", "no")
    sections = [
        density,
        *comparison.sections(
            result.comparison, subject.unit, comparison.BLOCKED_FOLDS, Names.of(result.stations)
        ),
        comparison.sensors("Every station", sensors, subject.unit, result.stations),
    ]
    figures = comparison.figures(result.comparison, subject.unit)
    calendar_mae = result.comparison.overall("calendar_mae")
    figures["With the calendar alone"] = with_unit(calendar_mae, subject.unit)
    lines = [_overall(result), _by_station(result)]
    step = "Apply it to new readings with vsray predict."
    if result.gain is not Gain.CLEAR:
        step = "Do not rely on it. Try other inputs, or a longer record."
    title = "Inference from other variables"
    risks = comparison.narrow_ranges(result.comparison.overall("coverage"))
    return Page(title, lines, about(subject), figures, sections, risks, [step])


def _overall(result: Inference) -> str:
    variable = spoken(result.subject.variable)
    inputs = listing(map(spoken, result.inputs), 5)
    mae = with_unit(result.comparison.overall("mae"), result.subject.unit)
    calendar = with_unit(result.comparison.overall("calendar_mae"), result.subject.unit)
    if result.gain is Gain.CLEAR:
        return (
            f"{capitalised(variable)}, inferred from {inputs}, was off by {mae} on average in the "
            f"test, against {calendar} from the calendar alone."
        )
    errors = (
        f"the mean absolute error on the test period is {mae} with them, and {calendar} without"
    )
    if result.gain is Gain.UNCERTAIN:
        return (
            f"The inputs ({inputs}) may help with {variable}, but {result.test_days} test days "
            f"cannot tell that from chance: {errors}."
        )
    return f"The inputs ({inputs}) add nothing to the calendar for {variable}: {errors}."


def _by_station(result: Inference) -> str:
    gains = Gain.at_each(result.comparison.targets)
    held = result.comparison.overall("coverage")
    coverage = f"The 90% intervals held {held:.0%} of the test readings."
    if significance.can_tell(result.test_days, len(gains)):
        clear = gains.count(Gain.CLEAR)
        return f"The inputs clearly help at {clear:,} of {len(gains):,} stations. {coverage}"
    lower = len(gains) - gains.count(Gain.NONE)
    return (
        f"The error is lower at {lower:,} of {len(gains):,} stations; the test is too short to be "
        f"sure of any one. {coverage}"
    )
