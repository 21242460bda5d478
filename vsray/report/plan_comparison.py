"""The text of `compare` about plans."""

from vsray.errors import listing
from vsray.report.words import amount, figure
from vsray.results.plan_comparison import PlanComparison


def lines(result: PlanComparison) -> list[str]:
    table = result.plans.dropna(axis=1, how="all")
    costs = dict.fromkeys(("cost", "saving"), amount)
    said = [
        "Over the whole network, in which a kept sensor has no error:",
        *table.to_string(
            index=False, na_rep="", float_format=figure, formatters=costs
        ).splitlines(),
    ]
    if result.differing.empty:
        said.append("The plans keep the same stations.")
    for name, decisions in result.differing.items():
        if len(kept := decisions.index[decisions == "keep"]):
            said.append(f"Kept by {name}, but not by every plan: {listing(kept, 20)}.")
    for name, risks in result.risks.items():
        if risks:
            said += [f"Risks of {name}:", *(f"  {risk}" for risk in risks)]
    return [*said, "", "At each plan's own retired sensors, on its test period:"]
