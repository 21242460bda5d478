"""What `vsray export` writes, which is already in vsray's own units and times."""

from dataclasses import dataclass

from vsray.sources import table
from vsray.sources.headers import Header
from vsray.sources.layout import Layout
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Sheet

COLUMNS = ["time", "station", "variable", "value", "flag", "reason"]


@dataclass
class VsrayExport(Layout):
    format = "vsray-export"


def recognise(sheet: Sheet, options: ReadOptions) -> Layout | None:
    """The options that a run inherits from other files do not apply to it."""
    if sheet.head[:1] != [COLUMNS]:
        return None
    return VsrayExport(**vars(table.layout_of(Header.at(sheet, 0), options.as_typed())))
