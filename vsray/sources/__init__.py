"""File formats into readings. `formats.layouts` recognises files, and `reader.read` reads them."""
