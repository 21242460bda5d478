"""Panels of any channels, from the networks of several variables on one grid."""

from collections.abc import Sequence

from vsray.data.blocks import DistributedPanel
from vsray.engine import tasks
from vsray.engine.tasks import Ref
from vsray.network.panel import Channel, Panel


def panels_of(
    networks: Sequence[DistributedPanel], lists: Sequence[Sequence[Channel]]
) -> list[Ref[Panel]]:
    """Return a panel for each list, with its channels in the order of the networks."""
    pieces: list[list[Ref[Panel]]] = [[] for _ in lists]
    for network in networks:
        name = network.scope.variable
        stations = [[c.station for c in channels if c.variable == name] for channels in lists]
        numbers = [number for number, some in enumerate(stations) if some]
        blocks = network.regrouped([stations[number] for number in numbers])
        for number, block in zip(numbers, blocks, strict=True):
            pieces[number].append(block.panel)
    return [refs[0] if len(refs) == 1 else tasks.submit(_joined, *refs) for refs in pieces]


def _joined(*panels: Panel) -> Panel:
    return Panel.joined(panels)
