"""What pairs of sensors have in common, as heat maps."""

from collections.abc import Mapping

import numpy as np
import scipy

from vsray.network import Array, gaps
from vsray.report.page import Section
from vsray.report.plots import canvas, texts

_MATRIX_SIZE = 120
_MEASURES = {
    "mutual_information": ("Mutual information (nats)", "Viridis"),
    "phase": ("Phase (°)", "Viridis_r"),
    "correlation": ("Correlation", "Viridis"),
    "overlap": ("Steps in common", "Viridis"),
}


def matrices_section(
    stations: list[str], matrices: Mapping[str, Array], period: str, total: int
) -> Section:
    """Show the matrices with like sensors side by side. Of a large network, show a sample."""
    sample = np.arange(len(stations))
    if len(sample) > _MATRIX_SIZE:
        # A plan finds the density of only some of a large network's pairs.
        known = np.argsort(np.isnan(np.diag(matrices["mutual_information"])), kind="stable")
        sample = np.sort(known[:_MATRIX_SIZE])
    if len(sample) > 2:
        likeness = gaps.filled(matrices["anomaly_correlation"][np.ix_(sample, sample)])
        hierarchy = scipy.cluster.hierarchy  # loaded on first use, since few reports need it
        sample = sample[hierarchy.leaves_list(hierarchy.linkage(likeness, "average"))]
    labels = texts(stations[number] for number in sample)
    plots = []
    axis = {
        "type": "category",
        "showticklabels": len(sample) <= 60,
        "tickfont": {"size": 8},
        "showgrid": False,
    }
    for name, (title, colours) in _MEASURES.items():
        values = matrices[name][np.ix_(sample, sample)].copy()
        np.fill_diagonal(values, np.nan)
        plot = canvas(480, title, xaxis=axis, yaxis=axis | {"autorange": "reversed"})
        plot.add_heatmap(z=values, x=labels, y=labels, colorscale=colours, name="")
        plot.update_traces(colorbar={"thickness": 12})
        if name == "overlap":
            plot.update_traces(zmin=0, zmax=np.fmax.reduce(values, None, initial=1))
        plots.append(plot)
    shown = f" {len(sample)} of the {total:,} sensors are shown." if len(sample) < total else ""
    return Section(
        "Information density",
        f"What each pair of sensors has in common, over {period}. Bright pairs are alike: they "
        "share much information, and their main daily patterns lie at a small angle. A blank "
        f"pair is unknown.{shown}",
        plots,
        columns=2,
    )
