// Plotly's own set of buttons has one that sends the plot to its cloud.
const BUTTONS = ["toImage", "zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"];
const PLOT_SETTINGS = { responsive: true, displaylogo: false, modeBarButtons: [BUTTONS] };
const PAPER = { width: 680, mapHeight: 330 }; // in pixels
const holders = document.querySelectorAll(".plot");

for (const holder of holders) {
  const plot = JSON.parse(holder.dataset.plot);
  if (plot.layout.meta?.map) drawMap(holder, plot);
  else Plotly.newPlot(holder, plot.data, plot.layout, PLOT_SETTINGS);
}

const naturally = new Intl.Collator("en", { numeric: true }).compare;
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = (heading.dataset.sign = -(heading.dataset.sign || -1));
    const numeric = heading.classList.contains("n");
    const rows = Array.from(body.rows, (row) => [row.cells[heading.cellIndex].textContent, row]);
    const number = (text) => parseFloat(text.replaceAll(",", ""));
    const compare = (a, b) => (numeric ? number(a) - number(b) : naturally(a, b));
    // Empty cells go last in either direction.
    rows.sort(([a], [b]) => (a && b ? sign * compare(a, b) : !a - !b));
    body.append(...rows.map(([, row]) => row));
  });
}

// A plot is drawn for the screen's width, and must be drawn again for the paper's.
for (const holder of holders) {
  const onScreen = { width: null, height: holder.layout.height };
  const onPaper = { width: PAPER.width };
  if (holder.redraw) {
    const { xaxis, yaxis, sliders } = JSON.parse(holder.dataset.plot).layout;
    const whole = { "xaxis.range": xaxis.range, "yaxis.range": yaxis.range };
    Object.assign(onPaper, whole, { height: PAPER.mapHeight }, sliders && { "sliders[0].visible": false });
    Object.assign(onScreen, whole, sliders && { "sliders[0].visible": true });
  }
  const resize = (layout) => () => {
    holder.style.height = `${layout.height ?? onScreen.height}px`;
    Plotly.relayout(holder, { ...structuredClone(layout), autosize: !layout.width });
    holder.redraw?.();
  };
  addEventListener("beforeprint", resize(onPaper));
  addEventListener("afterprint", resize(onScreen));
}
