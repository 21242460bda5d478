import numpy as np
import pandas as pd
import pytest

from vsray.locations import Location
from vsray.network import clock
from vsray.network.readings import SET_ASIDE, Reason
from vsray.sources import files, formats, reader
from vsray.sources.account import Account
from vsray.sources.options import ReadOptions


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads text, bytes or a path. Gives rows of (UTC time, station, variable, value, reason)."""

    def run(content, name="file.csv", in_use=(), **options):
        folder = tmp_path_factory.mktemp("read")
        if isinstance(content, str | bytes) and not str(content).startswith("http"):
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
            content = folder / name
        account, rows = Account(), []
        sources = files.expand([str(content)], Location(str(folder)))
        layouts, notes = formats.layouts(sources, ReadOptions(**options), in_use)
        for part in (part for layout in layouts for part in reader.read(layout, account)):
            part = part[~np.isnan(part.value) & (part.reason < SET_ASIDE)]
            stamps = (stamp[:16] for stamp in clock.iso(part.time, "UTC"))
            rows += [
                (stamp, part.stations[station], part.variable, value, Reason(reason).label)
                for stamp, station, value, reason in zip(
                    stamps, part.station, part.value, part.reason, strict=True
                )
            ]
        table = pd.DataFrame(
            sorted(rows), columns=["time", "station", "variable", "value", "reason"]
        )
        notes += [note for layout in layouts for note in layout.notes] + account.unit_notes()
        zones = [layout.zone for layout in layouts]
        table.attrs = {"account": account, "zones": zones, "notes": " ".join(notes)}
        return table

    return run
