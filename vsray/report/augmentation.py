"""The report of `augment`."""

import plotly.graph_objects as go

from vsray.evaluation.fidelity import Fidelity
from vsray.network import Array
from vsray.report import plots
from vsray.report.page import Columns, Page, Section, Table, about, whole
from vsray.report.plots import BLUE, ORANGE
from vsray.report.words import capitalised, spoken
from vsray.results.augmentation import Augmentation

_COLOURS = {"real": BLUE, "synthetic": ORANGE}
_MEANINGS = {
    "auc": "AUC of a classifier of real and fake: 0.5 if it cannot tell, 1 if it always can",
    "ks": "Kolmogorov-Smirnov statistic of the values",
    "kl": "KL divergence of the values, nats",
    "autocorrelation": "Mean difference in autocorrelation",
    "cross_correlation": "Mean difference in the variables' correlation",
    "dtw": "Dynamic time warping to the nearest of 100 training windows",
    "frechet": "Fréchet score",
    "closeness": "Distance to the nearest training window: the median",
    "closest_twentieth": "The same: the nearest 5%. Far below the real figure means copies",
}
_MEASURES: Columns = {
    "meaning": "Measure",
    "synthetic": "Synthetic",
    "gaussian": "Gaussian control",
    "real": "Real, held out",
}


def page(result: Augmentation) -> Page:
    fidelity = result.fidelity
    measures = fidelity.measures.dropna(how="all").rename(_MEANINGS).reset_index(names="meaning")
    text = (
        "All columns compare with the windows that the generator's source had for training. The "
        "real ones are from stretches that it never saw, so they show what a perfect generator "
        "would score. The control knows only their mean and covariance. Each station's "
        "readings are standardised."
    )
    planes = [_plane("Principal components", fidelity.pca), _plane("t-SNE", fidelity.tsne)]
    sections = [
        Section("Synthetic against real", text, table=Table.of(measures, _MEASURES)),
        Section("Whole windows", "A point for each window.", planes, columns=2),
    ]
    if charts := [_curve(name, costs) for name, costs in result.effort.curves.items()]:
        sections.append(
            Section("Training", "A flat end shows that it has settled.", charts, columns=3)
        )
    for column, (name, unit) in enumerate(result.units.items()):
        sections.append(
            Section(capitalised(spoken(name)), plots=_variable(fidelity, column, unit), columns=3)
        )
    figures = {
        "Generator": result.spec.generator,
        "Windows": whole(result.spec.count),
        "Stations learned from": whole(result.stations),
        "Training": f"{result.effort.seconds:,.1f} s",
        "Its process": f"{result.effort.memory_mb:,.0f} MiB",
    }
    step = "Likeness is not usefulness. Test whether they help a model: vsray sweep --augment."
    title = f"Synthetic data from {result.spec.dataset}"
    return Page(
        title, _finding(result), about(result.subject), figures, sections, next_steps=[step]
    )


def _finding(result: Augmentation) -> list[str]:
    synthetic = result.fidelity.measures["synthetic"]
    real = result.fidelity.measures["real"]
    lines = [
        f"The generator {result.spec.generator} made {result.spec.count:,} synthetic windows of "
        f"{spoken(result.subject.variable)}, each of {result.window} steps.",
        f"A classifier tells them from real ones with an AUC of {synthetic.auc:.2f}, where 0.5 is "
        f"chance and a Gaussian control has {result.fidelity.measures['gaussian'].auc:.2f}.",
        f"Against the training windows their KS statistic is {synthetic.ks:.3f} and their Fréchet "
        f"score {synthetic.frechet:.3g}. Real held-out windows have {real.ks:.3f} and "
        f"{real.frechet:.3g}.",
        f"Their autocorrelation is off by {synthetic.autocorrelation:.3f}, and that of real ones "
        f"by {real.autocorrelation:.3f}.",
    ]
    if result.fidelity.has_copies:
        lines.append(
            "Some lie much nearer to a training window than real ones do, and are close to copies."
        )
    return lines


def _curve(name: str, costs: list[float]) -> go.Figure:
    return plots.canvas(240, name, x="Round", y="Cost").add_scatter(x0=1, y=costs, name="")


def _plane(title: str, points: dict[str, Array]) -> go.Figure:
    plot = plots.canvas(380, title)
    for name, colour in _COLOURS.items():
        x, y = points[name].T
        marker = {"color": colour, "size": 5, "opacity": 0.6}
        plot.add_scatter(x=x, y=y, name=name, mode="markers", marker=marker)
    return plot


def _variable(fidelity: Fidelity, column: int, unit: str) -> list[go.Figure]:
    density = plots.canvas(280, "Values", x=unit, y="Density", barmode="overlay", showlegend=False)
    lags = plots.canvas(280, "Autocorrelation", x="Lag, steps", showlegend=False)
    samples = plots.canvas(280, "Some windows", x="Step", y=unit)
    for name, colour in _COLOURS.items():
        windows = fidelity.examples[name][..., column]
        values = windows.ravel()[:: windows.size // 10_000 + 1]
        density.add_histogram(x=values, name=name, marker={"color": colour}, opacity=0.55)
        style = {"name": name, "legendgroup": name, "line": {"color": colour, "width": 1.3}}
        lags.add_scatter(x0=1, y=fidelity.autocorrelation[name][:, column], **style)
        for number, window in enumerate(windows[:5]):
            samples.add_scatter(y=window, showlegend=number == 0, mode="lines", **style)
    density.update_traces(histnorm="probability density", nbinsx=40, bingroup="one")
    return [density, lags, samples]
