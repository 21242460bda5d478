"""Runs a model that vsray exported. It needs numpy, and onnxruntime or ai-edge-litert.

    python THIS_FILE readings.csv > estimates.csv

The readings have a column of ISO 8601 times, and a column for each of the inputs below.
`Model.estimate` does one step, for a program of your own.
"""

import csv
import json
import re
import sys
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

SETTINGS: dict[str, Any] = json.loads("{}")


class Model:
    def __init__(self, settings: dict[str, Any], content: bytes) -> None:
        self.settings = settings
        zone = settings["zone"]
        self.zone = ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))
        if settings["file"].lower().endswith(".onnx"):
            import onnxruntime

            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            options.log_severity_level = 3
            session = onnxruntime.InferenceSession(content, options)
            self.run = lambda values, clock: session.run(None, {"readings": values, "clock": clock})
        else:
            from ai_edge_litert.interpreter import Interpreter

            call = Interpreter(model_content=content, num_threads=1).get_signature_runner()
            self.run = lambda values, clock: [
                output for _, output in sorted(call(args_0=values, args_1=clock).items())
            ]

    def clock(self, seconds: float) -> list[float]:
        """Return a Unix time's weekday (a holiday is a Sunday), its second, its day, and 1."""
        wall = datetime.fromtimestamp(seconds, self.zone).replace(tzinfo=None)
        elapsed = wall - datetime(1970, 1, 5)
        weekday = 6 if elapsed.days in self.settings["holidays"] else elapsed.days % 7
        return [weekday, elapsed.seconds, elapsed.days, 1]

    def estimate(self, readings: np.ndarray, clock: np.ndarray) -> np.ndarray:
        """Return value, lower, upper and outside, shape (4, targets), for the last of these steps.

        `readings` is (steps, inputs) with NaN in the gaps, and `clock` has a row of `Model.clock`
        for each step. Steps beyond the model's window are ignored.
        """
        steps = self.settings["steps"]
        lacking = max(steps - len(clock), 0)
        before = [(lacking, 0), (0, 0)]
        readings = np.pad(readings[-steps:], before, constant_values=np.nan)
        clock = np.pad(clock[-steps:], before, "edge")
        clock[:lacking, 3] = 0
        return np.array(self.run(readings.astype(np.float32), clock.astype(np.float32)))

    def read(self, path: str) -> tuple[list[float], np.ndarray]:
        """Return each step's start, and its average where it has three quarters of its readings."""
        lines = Path(path).read_text("utf-8-sig").splitlines()
        lines = [line for line in lines if line.strip(',;" \t')]
        if len(lines) < 2:
            raise ValueError("it has no rows below a header")
        header, *rows = csv.reader(lines, delimiter=max(",;\t", key=lines[0].count))
        if short := [row for row in rows if len(row) < len(header)]:
            raise ValueError(f"the row {','.join(short[0])!r} has fewer cells than the header")
        time = next((n for n, cell in enumerate(rows[0]) if re.match(r" *\d{4}-\d\d-", cell)), 0)
        inputs = self.settings["inputs"]
        columns = [_column(header, channel["headings"]) for channel in inputs]
        values = np.array([[self._number(row[column]) for column in columns] for row in rows])
        for channel, series in zip(inputs, values.T, strict=True):
            # A direction of 0 is a calm where the speed is 0, if the file has speeds.
            if channel["speed_headings"]:
                with suppress(ValueError):
                    column = _column(header, channel["speed_headings"])
                    speed = np.array([self._number(row[column]) for row in rows])
                    series[(series == 0) & (speed == 0)] = np.nan
        return self._regridded(self._instants([row[time] for row in rows]), values)

    def _number(self, text: str) -> float:
        if text.strip().casefold() in self.settings["missing"]:
            return np.nan
        return np.nan if float(text) in self.settings["missing"] else float(text)

    def _instants(self, texts: list[str]) -> np.ndarray:
        """Return Unix times. In autumn's repeated hour, a time's second mention is the later."""
        times = [datetime.fromisoformat(text.strip()) for text in texts]
        walls = np.array([time.replace(tzinfo=None) for time in times], "datetime64[s]").astype(int)
        ending = _spacing(walls, 3600) if self.settings["hour_ending"] else 0
        by_clock = ending if ending > 3600 else 0
        starts: dict[float, None] = {}
        for text, time in zip(texts, times, strict=True):
            time = time.replace(tzinfo=time.tzinfo or self.zone) - timedelta(seconds=by_clock)
            passes = (time.replace(fold=fold).timestamp() - ending + by_clock for fold in (0, 1))
            if not (unseen := [start for start in passes if start not in starts]):
                raise ValueError(f"it has two rows for {text}, and needs a column for each input")
            starts[unseen[0]] = None
        return np.array(list(starts))

    def _regridded(self, times: np.ndarray, values: np.ndarray) -> tuple[list[float], np.ndarray]:
        step = self.settings["step"]
        first = times.min()
        edges = [first - self.clock(first)[1] % min(step, 86_400)]
        while edges[-1] <= times.max() + self.settings["horizon"] * step:
            # Steps of over an hour follow the local clock.
            later = datetime.fromtimestamp(edges[-1], self.zone) + timedelta(seconds=step)
            edges.append(later.timestamp() if step > 3600 else edges[-1] + step)
        row = np.searchsorted(edges, times, "right") - 1
        result = []
        for channel, series in zip(self.settings["inputs"], values.T, strict=True):
            valid = (series >= channel["least"]) & (series <= channel["most"])
            count = np.bincount(row[valid], minlength=len(edges) - 1)
            expected = np.diff(edges) / min(_spacing(times[valid], step), step)
            average = _averaged(channel["averaging"], series[valid], row[valid], count, expected)
            result.append(np.where(count >= 0.75 * expected, average, np.nan))
        return edges[:-1], np.column_stack(result)


def _averaged(
    averaging: str, values: np.ndarray, row: np.ndarray, count: np.ndarray, expected: np.ndarray
) -> np.ndarray:
    """Average the values in each `row`, which has `count` of its `expected` readings."""

    def mean(terms: np.ndarray) -> np.ndarray:
        return np.bincount(row, terms, len(count)) / np.where(count, count, np.nan)

    if averaging == "vector":
        angles = np.radians(values)
        return np.degrees(np.arctan2(mean(np.sin(angles)), mean(np.cos(angles)))) % 360
    if averaging == "total":
        return mean(values) * expected
    if averaging == "energy":
        return 10 * np.log10(mean(10 ** (values / 10)))
    if averaging == "maximum":
        highest = np.full(len(count), np.nan)
        np.fmax.at(highest, row, values)
        return highest
    return mean(values)


def _spacing(times: np.ndarray, otherwise: float) -> float:
    apart = np.diff(np.unique(times))
    return float(np.median(apart)) if len(apart) else otherwise


def _column(header: list[str], names: list[str]) -> int:
    """Find a column. Case and spaces do not count, unless they tell two columns apart."""
    for plain in (str.strip, lambda text: re.sub(r"[\s_.]", "", text).casefold()):
        for name in names:
            matches = [n for n, heading in enumerate(header) if plain(heading) == plain(name)]
            if len(matches) == 1:
                return matches[0]
    raise ValueError(f"its first line must have one heading {names[0]}")


def main(path: str) -> None:
    model = Model(SETTINGS, Path(__file__).with_name(SETTINGS["file"]).read_bytes())
    try:
        times, readings = model.read(path)
    except (OSError, ValueError) as error:
        sys.exit(f"{path} cannot be read: {error}. It needs ISO 8601 times and decimal points.")
    clock = np.array(list(map(model.clock, times)))
    writer = csv.writer(sys.stdout)
    writer.writerow(["time", "station", "variable", "value", "lower", "upper", "outside"])
    for stop, seconds in enumerate(times, 1):
        time = datetime.fromtimestamp(seconds, model.zone).isoformat()
        answers = model.estimate(readings[:stop], clock[:stop])
        for target, (*numbers, outside) in zip(SETTINGS["targets"], answers.T, strict=True):
            writer.writerow([time, *target, *numbers, str(bool(outside)).lower()])


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
