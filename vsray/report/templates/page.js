for (const holder of document.querySelectorAll(".plot")) {
  const plot = JSON.parse(holder.dataset.plot);
  Plotly.newPlot(holder, plot.data, plot.layout, { responsive: true, displaylogo: false });
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = (heading.dataset.sign = -(heading.dataset.sign || -1));
    const numeric = heading.classList.contains("n");
    const rows = Array.from(body.rows, (row) => [row.cells[heading.cellIndex].textContent, row]);
    const number = (text) => parseFloat(text.replaceAll(",", ""));
    const compare = (a, b) => (numeric ? number(a) - number(b) : a.localeCompare(b));
    // Empty cells go last in either direction.
    rows.sort(([a], [b]) => (a && b ? sign * compare(a, b) : !a - !b));
    body.append(...rows.map(([, row]) => row));
  });
}

// A plot is drawn for the screen's width, and must be drawn again for the paper's.
const resize = (width) =>
  document.querySelectorAll(".plot").forEach((holder) => Plotly.relayout(holder, { width, autosize: !width }));
addEventListener("beforeprint", () => resize(680));
addEventListener("afterprint", () => resize(null));
