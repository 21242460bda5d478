"""Whether a command may write where it is told to. This is settled before any work is done."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from vsray.errors import Damaged, UserError
from vsray.locations import Location
from vsray.sources import files, formats
from vsray.sources.layout import table_identity
from vsray.specs import Spec
from vsray.store.contents import Contents
from vsray.store.datasets import Dataset
from vsray.store.root import Store
from vsray.store.runs import Run


def check(spec: Spec, store: Store) -> None:
    """Refuse an output that would overwrite an input or the store, or that cannot be written."""
    if not (output := getattr(spec, "output", None)):
        return
    place = Location.parse(output)
    if place.is_folder() and not spec.writes_folder:
        raise UserError(f"-o {output} is a folder. Name a file.")
    if store.owns(place):
        raise UserError(f"-o {output} lies among the store's own files. Name another place.")
    if place.exists() and (_is_input(place, spec) or _was_ingested(place, spec, store)):
        raise UserError(f"-o {output} is also an input, and would be lost. Name another file.")
    if place.is_local:
        _try_writing(Path(place.path), output)


def _is_input(place: Location, spec: Spec) -> bool:
    named = [path for path in spec.input_paths() if not files.is_web(path)]
    return any(_same_file(file, place) for path in named for file, _ in files.matches(path))


def _same_file(first: Location, second: Location) -> bool:
    """Tell whether two names are one file, as links and letter case can make them."""
    if first.is_local and second.is_local:
        return os.path.samefile(first.path, second.path)
    return first == second


def _was_ingested(place: Location, spec: Spec, store: Store) -> bool:
    """Tell whether a file is the original of readings in the command's dataset or its run's."""
    names = [getattr(spec, "dataset", None)]
    if (name := getattr(spec, "run", None)) and (run := Run.find(store, name)):
        names += run.citations
    for name in filter(None, names):
        with suppress(Damaged):  # a command that needs the dataset will say so itself
            if (dataset := Dataset.find(store, name)) and _is_original(place, dataset.contents):
                return True
    return False


def _is_original(place: Location, contents: Contents) -> bool:
    originals = [source for source in contents.sources if source.format != formats.EXPORT]
    tables = {
        each.table for each in (*originals, *contents.station_lists) if each.label == place.name
    }
    return bool(tables) and table_identity(files.digest(place)) in tables


def _try_writing(path: Path, output: str) -> None:
    folder = next(each for each in (path, *path.parents) if each.exists())
    if folder == path and not path.is_dir():
        folder = path.parent
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(
            f"-o {output} cannot be written: {error.strerror} ({folder}). Name another place."
        ) from error
