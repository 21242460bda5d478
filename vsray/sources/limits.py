"""What ingest refuses. Each limit lies far above real use; a Madrid month is 0.7 GB unpacked."""

UNPACKED_BYTES = 64 * 2**30
"""One file, or all that one archive holds."""
PACKING_RATIO = 300
"""Unpacked over packed size, once `SMALL_BYTES` have come out. Readings pack 10 to 30 times."""
SMALL_BYTES = 256 * 2**20
WHOLE_BYTES = 2 * 2**30
"""A workbook, JSON or netCDF, unpacked. These are held in memory."""
MEMBERS = 100_000
"""Files in one archive."""
COLUMNS = 100_000
LINE_BYTES = 8 * 2**20
VARIABLES = 1_000
"""In one file."""
NAME_LENGTH = 256
"""A station's id or a variable's name."""
YEARS = (1800, 2199)
STRAY_YEARS = 5
"""A day or two of readings this far from all the others are taken for a mistyped time."""
