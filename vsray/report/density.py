"""The report of `density`."""

from collections.abc import Iterator

from vsray.report import maps
from vsray.report.matrices import matrices_section
from vsray.report.naming import Names
from vsray.report.page import Columns, Page, Section, Table, about, whole
from vsray.report.words import joined, spoken
from vsray.results.density import InformationDensity

_MEASURES = {"mutual_information": "Mutual information (nats)", "phase": "Phase (°)"}
_PAIRS: Columns = {
    "station_a": "Station",
    "station_b": "With",
    **_MEASURES,
    "similarity": "Similarity",
    "correlation": "Correlation",
    "overlap": ("Steps in common", whole),
}
_SENSORS: Columns = {
    "station": "Station",
    "name": "Name",
    **_MEASURES,
    "readings": ("Readings", whole),
}


def page(result: InformationDensity) -> Page:
    sensors = result.sensors
    area = result.largest_area
    charts = [
        chart
        for measure, title in _MEASURES.items()
        for chart in maps.by_value(sensors, measure, title, reversescale=measure == "phase")
    ]
    mapped = f"Each sensor's mean over its pairs. {maps.unplaced(sensors)}"
    closest = result.pairs.loc[result.pairs["mutual_information"].nlargest(50).index]
    names = Names.of(sensors)
    closest = closest.assign(
        **{side: closest[side].map(names) for side in ("station_a", "station_b")}
    )
    sections = [
        Section("Where the density is", mapped, charts, columns=2),
        matrices_section(area.stations, area.matrices, "the whole period", len(sensors)),
        Section("The closest pairs", table=Table.of(closest, _PAIRS)),
        Section(
            "Sensors by density",
            "Dense sensors resemble many others, and often each other.",
            table=Table.of(sensors.reset_index(), _SENSORS),
        ),
    ]
    figures = {"Sensors": whole(len(sensors)), "Pairs": whole(len(result.pairs))}
    return Page(
        "Information density",
        [*_finding(result)],
        about(result.subject),
        figures,
        sections,
        next_steps=["To choose which stations to keep, use vsray select, not this ranking."],
    )


def _finding(result: InformationDensity) -> Iterator[str]:
    pairs = result.pairs
    names = Names.of(result.sensors)
    densest = joined([names(station) for station in result.sensors.index[:3]])
    yield (
        f"Of {len(result.sensors):,} {spoken(result.subject.variable)} sensors, "
        f"{densest} have most in common with the others, by "
        f"mutual information over {len(pairs):,} pairs."
    )
    if pairs["mutual_information"].notna().any():
        best = pairs.loc[pairs["mutual_information"].idxmax()]
        yield (
            f"The closest pair is {names(best['station_a'])} and {names(best['station_b'])}: "
            f"{best['mutual_information']:.2f} nats, {best['phase']:.1f}° apart, r = "
            f"{best['correlation']:.2f}."
        )
    if result.disjoint_pairs:
        yield f"{result.disjoint_pairs:,} pairs never report together, so little is known of them."
