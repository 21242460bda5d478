"""What `edge` says."""

from vsray.errors import listing
from vsray.report.words import figure, with_unit
from vsray.results.edge import Export, Parity


def lines(result: Export, unit: str, int8_was_asked: bool) -> list[str]:
    text = [
        f"Wrote {result.output}, of {result.bytes / 1024:,.1f} KiB. A step takes "
        f"{figure(result.parity.latency_ms)} ms on one core.",
        accuracy(result.parity, unit),
    ]
    if result.int8:
        packed = listing(f"{count:,} in {layer} layers" for layer, count in result.int8.items())
        text.append(
            f"Of its {result.numbers:,} numbers these are int8: {packed}. The rest, such as "
            "scales, profiles and biases, are float32."
        )
    elif int8_was_asked:
        text.append("No weight became int8: this model has no network.")
    return [*text, f"Run it with: python {result.script} readings.csv"]


def accuracy(parity: Parity, unit: str) -> str:
    text = (
        f"On {parity.steps:,} steps of the test period it lies "
        f"{with_unit(parity.difference, unit)} from the original, as a root mean square, where "
        f"the intervals expect an error of {with_unit(parity.error, unit)}."
    )
    if not parity.original_rmse > 0:
        return text
    return (
        f"{text} Fitted without that period, the export has an RMSE of "
        f"{with_unit(parity.rmse, unit)} there, and the original "
        f"{with_unit(parity.original_rmse, unit)}."
    )
