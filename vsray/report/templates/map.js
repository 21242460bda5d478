// What a map needs the size of the screen for: its scale, its labels and its street tiles.
// The coordinates are those of report/maps.py.

const EARTH_KM = 6378.137;
const LABEL_FONT = { family: "system-ui, sans-serif", size: 10, color: "#1f2933", shadow: "auto" };
const MOST_LABELS = 70;
const MOST_TRIED = 500;
const LONGEST_LABEL = 24;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `${LABEL_FONT.size}px ${LABEL_FONT.family}`;

const radians = (degrees) => (degrees * Math.PI) / 180;
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

/** Return what is in view: its edges in km, its size in pixels, and the projection. */
function viewOf(holder) {
  const { xaxis, yaxis } = holder._fullLayout;
  const [west, east] = xaxis.range;
  const [south, north] = yaxis.range;
  const { latitude, longitude } = holder.layout.meta.map;
  return {
    ...{ west, east, south, north, width: xaxis._length, height: yaxis._length },
    pixelsPerKm: xaxis._length / (east - west),
    kmPerRadian: EARTH_KM * Math.cos(radians(latitude)),
    middle: { x: radians(longitude), y: Math.asinh(Math.tan(radians(latitude))) },
  };
}

/** Return the points in view, each with its box in pixels, the largest first. */
function pointsIn(holder, view) {
  const points = [];
  for (const trace of holder.data.filter((each) => each.mode === "markers" && each.hovertext)) {
    trace.x.forEach((x, number) => {
      const y = trace.y[number];
      const radius = (trace.marker.size[number] ?? trace.marker.size) / 2;
      const across = (x - view.west) * view.pixelsPerKm;
      const down = (view.north - y) * view.pixelsPerKm;
      if (across < 0 || across > view.width || down < 0 || down > view.height) return;
      const box = { left: across - radius, right: across + radius, top: down - radius, bottom: down + radius };
      points.push({ x, y, across, down, radius, ...box, name: trace.customdata?.[number] });
    });
  }
  return points.sort((a, b) => b.radius - a.radius);
}

/** Put each name beside, above or below its point, where it covers no name and no other point. */
function labelsOf(points, view, taken) {
  const labels = [];
  for (const point of points.filter((each) => each.name).slice(0, MOST_TRIED)) {
    const text = point.name.length > LONGEST_LABEL ? `${point.name.slice(0, LONGEST_LABEL - 1)}…` : point.name;
    const halfWidth = ruler.measureText(text).width / 2 + 2;
    const halfHeight = 0.7 * LABEL_FONT.size;
    const sideways = point.radius + halfWidth + 3;
    const upwards = point.radius + halfHeight + 1;
    for (const [right, up] of [[sideways, 0], [-sideways, 0], [0, upwards], [0, -upwards]]) {
      const [across, down] = [point.across + right, point.down - up];
      const box = { left: across - halfWidth, right: across + halfWidth, top: down - halfHeight, bottom: down + halfHeight };
      const inside = box.left > 0 && box.right < view.width && box.top > 0 && box.bottom < view.height;
      if (!inside || taken.some((other) => overlap(box, other)) || points.some((other) => overlap(box, other))) continue;
      taken.push(box);
      labels.push({ x: point.x + right / view.pixelsPerKm, y: point.y + up / view.pixelsPerKm, text: escaped(text) });
      break;
    }
    if (labels.length === MOST_LABELS) break;
  }
  return labels;
}

/** Return a bar of a round length, which is true at the latitude in the middle of the view. */
function scaleOf(view) {
  const northing = view.middle.y + (view.south + view.north) / 2 / view.kmPerRadian;
  const realWidth = ((view.east - view.west) / view.kmPerRadian / Math.cosh(northing)) * EARTH_KM;
  const power = 10 ** Math.floor(Math.log10(realWidth / 5));
  const km = power * [5, 2, 1].find((digit) => digit * power <= realWidth / 5);
  const paper = { xref: "paper", yref: "paper" };
  const [left, height] = [10 / view.width, 10 / view.height];
  const text = km < 1 ? `${Math.round(1000 * km)} m` : `${km} km`;
  return {
    bar: { ...paper, type: "line", x0: left, x1: left + km / realWidth, y0: height, y1: height, line: { width: 3 } },
    caption: { ...paper, text, x: left, y: height, xanchor: "left", yanchor: "bottom", showarrow: false },
    box: { left: 0, right: 20 + Math.max((view.width * km) / realWidth, 50), top: view.height - 32, bottom: view.height },
  };
}

/** Return the tiles that cover the view, from an address with {z}, {x} and {y} in it. */
function tilesOf(view, address) {
  const worldKm = 2 * Math.PI * view.kmPerRadian;
  const zoom = Math.max(0, Math.min(19, Math.round(Math.log2((worldKm * view.pixelsPerKm) / 256))));
  const count = 2 ** zoom;
  const size = worldKm / count;
  const worldWest = (-Math.PI - view.middle.x) * view.kmPerRadian;
  const worldNorth = (Math.PI - view.middle.y) * view.kmPerRadian;
  const tiles = [];
  for (let column = Math.floor((view.west - worldWest) / size); worldWest + column * size < view.east; column++) {
    const firstRow = Math.max(Math.floor((worldNorth - view.north) / size), 0);
    for (let row = firstRow; row < count && worldNorth - row * size > view.south; row++) {
      const wrapped = ((column % count) + count) % count;
      const source = address.replace("{z}", zoom).replace("{x}", wrapped).replace("{y}", row);
      const place = { xref: "x", yref: "y", x: worldWest + column * size, y: worldNorth - row * size };
      tiles.push({ source, ...place, sizex: size, sizey: size, sizing: "stretch", layer: "below", opacity: 0.6 });
    }
  }
  return tiles;
}

/** Draw a map, and keep its scale, labels and tiles right as the reader moves it. */
function drawMap(holder, plot) {
  const controls = holder.nextElementSibling;
  const notes = plot.layout.annotations ?? [];
  let address = "";
  let drawn = "";

  function redraw() {
    const view = viewOf(holder);
    const points = pointsIn(holder, view);
    // Drawing is itself announced as a change, so nothing is done twice for the same view.
    const state = JSON.stringify([view, address, holder.layout.title.text]);
    if (state === drawn) return;
    drawn = state;
    const scale = scaleOf(view);
    const labels = labelsOf(points, view, [scale.box]);
    const columns = Object.fromEntries(["x", "y", "text"].map((key) => [key, [labels.map((label) => label[key])]]));
    const images = address ? tilesOf(view, address) : [];
    Plotly.update(holder, columns, { shapes: [scale.bar], annotations: [...notes, scale.caption], images }, [holder.data.length - 1]);
  }

  controls.querySelector("button").addEventListener("click", () => {
    const field = controls.querySelector("input");
    address = field.value;
    controls.querySelector(".credit").hidden = !address.includes("openstreetmap");
    redraw();
  });
  plot.layout.xaxis.visible = plot.layout.yaxis.visible = false;
  plot.data.push({ mode: "text", x: [], y: [], textfont: LABEL_FONT, hoverinfo: "skip", showlegend: false });
  Plotly.newPlot(holder, plot.data, plot.layout, PLOT_SETTINGS);
  holder.on("plotly_afterplot", redraw);
  holder.redraw = redraw;
  redraw();
}
