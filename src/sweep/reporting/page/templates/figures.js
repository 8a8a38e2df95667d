// Charts and diagrams as SVG. Their looks are attributes and not CSS, so that a saved one needs no style sheet.

const PANEL = { width: 260, height: 172, left: 44, right: 6, top: 5, bottom: 28 };
const SCALES = { linear: (v) => v, log: Math.log10, shortfall: (v) => -Math.log10(1 - v) };
const ALL_DATASETS = ""; // in place of the name, in a chart that sums them up
const FIRST_PANELS = 6; // a figure shows the datasets that fit in these until the reader asks for the rest
const PRINTED_PANELS = 9; // that fit on a sheet with their legend
const INK = "#1d232a";
const TICK = { fill: "#56616d", "font-size": 7.5 };

const line = (x1, y1, x2, y2, stroke, more = {}) => svg("line", { x1, y1, x2, y2, stroke, "stroke-width": 0.6, ...more });
const words = (x, y, text, anchor, more = {}) =>
  svg("text", { x, y, dy: "0.35em", "text-anchor": anchor, fill: INK, "font-size": 8, ...more }, text);

function mark(name, x, y, more = {}) {
  const { colour, outline, inked } = report.looks.get(name);
  return svg(
    "g",
    { class: "mark", transform: `translate(${x} ${y})`, ...more },
    svg("path", { d: outline, fill: "#fff", stroke: colour, "stroke-width": 0.8, "stroke-linejoin": "round" }),
    inked ? svg("path", { d: inked, fill: colour }) : [],
  );
}

function stroke(name, d) {
  const { colour, dashes } = report.looks.get(name);
  return svg("path", { d, fill: "none", stroke: colour, "stroke-dasharray": dashes.join(" ") || "none" });
}

// From a value to its place between `start` and `end`. What lies beyond the limits goes to the edge.
function placer([, scale, [low, high]], start, end) {
  const f = SCALES[scale];
  const share = (value) => (f(Math.min(Math.max(value, low), high)) - f(low)) / (f(high) - f(low));
  return (value) => Math.round(100 * (start + (end - start) * share(value))) / 100;
}

function panel({ xAxis, yAxis, dodge, baseline, front, scatter }, [title, series]) {
  const [left, right, top, bottom] = [PANEL.left, PANEL.width - PANEL.right, PANEL.top, PANEL.height - PANEL.bottom];
  const [x, y] = [placer(xAxis, left, right), placer(yAxis, bottom, top)];
  const staircase = front.map(([share, score]) => `${x(share)},${y(score)}`).join(" ");
  const frame = [
    yAxis[3].map(([tick, text]) => [line(left, y(tick), right, y(tick), "#e4e4e4"), words(left - 3, y(tick), text, "end", TICK)]),
    xAxis[3].map(([tick, text]) => [line(x(tick), bottom, x(tick), bottom + 2.5, "#000"), words(x(tick), bottom + 8, text, "middle", TICK)]),
    staircase ? svg("polyline", { class: "front", points: staircase, fill: "none", stroke: "#c4c4c4", "stroke-width": 2.5 }) : [],
    baseline ? line(left, y(0), right, y(0), "#000") : [],
    scatter ? line(x(0), top, x(0), bottom, "#000") : [],
    line(left, top, left, bottom, "#000"),
    line(left, bottom, right, bottom, "#000"),
    words((left + right) / 2, bottom + 20, xAxis[0], "middle"),
    words(0, 0, yAxis[0], "middle", { transform: `translate(6 ${(top + bottom) / 2}) rotate(-90)` }),
  ];
  const drawn = series.map(([name, points], i) => {
    const look = report.looks.get(name);
    const shift = (i - (series.length - 1) / 2) * dodge;
    const parts = [];
    let path = "";
    points.forEach(([setting, mean, low, high, n, dataset], j) => {
      if (mean === null) return;
      const [across, up] = [x(setting + shift), y(mean)];
      path += `${j && points[j - 1][1] !== null && !scatter ? "L" : "M"}${across} ${up}`;
      if (low !== null) parts.push(line(across, y(low), across, y(high), look.colour, { opacity: 0.6 }));
      const interval = low === null ? "" : ` (${low} to ${high})`;
      const place = `${scatter ? ` on ${dataset}` : ""}, ${xAxis[0].replace(/ \(.*/, "")} ${setting}`;
      const numbers = `${look.title}${place}: ${mean}${interval}, n = ${n}`;
      parts.push(mark(name, across, up, { role: "img", "aria-label": numbers, tabindex: -1 }));
    });
    return svg("g", { "data-algorithm": name }, stroke(name, path), parts);
  });
  const label = `${title}: ${yAxis[0]} against ${xAxis[0]}. The arrow keys go from point to point.`;
  const picture = svg("svg", { viewBox: `0 0 ${PANEL.width} ${PANEL.height}`, role: "group", "aria-label": label }, frame, drawn);
  picture.querySelector(".mark")?.setAttribute("tabindex", 0);
  return html("div", { class: "panel" }, html("h4", {}, title), picture);
}

function legend(charts) {
  const present = new Set(charts.flatMap((chart) => chart.panels.flatMap(([, series]) => series.map(([name]) => name))));
  const buttons = [...report.looks]
    .filter(([name]) => present.has(name))
    .map(([name, { title }]) => {
      const sample = svg("svg", { viewBox: "0 0 28 10" }, stroke(name, charts[0].scatter ? "" : "M0 5H28"), mark(name, 14, 5));
      const pick = () => {
        if (!state.picked.delete(name)) state.picked.add(name);
        emphasise();
        rewriteAddress();
      };
      return button({ value: name, title: "Single out" }, pick, sample, title);
    });
  return html("div", { class: "legend" }, buttons);
}

function emphasise() {
  for (const figure of all("figure.charts")) {
    const buttons = all(".legend button", figure);
    const any = buttons.some((entry) => state.picked.has(entry.value));
    for (const entry of buttons) entry.setAttribute("aria-pressed", state.picked.has(entry.value));
    for (const series of all("[data-algorithm]", figure))
      series.setAttribute("opacity", any && !state.picked.has(series.dataset.algorithm) ? 0.13 : 1);
  }
}

function chartsOf(block) {
  const dataset = chosen("dataset").value;
  const every = block.content
    .map(([name, xAxis, yAxis, panels, dodge, baseline, front, scatter]) => ({ name, xAxis, yAxis, panels, dodge, baseline, front, scatter }))
    .filter(({ name }) => !dataset || name === ALL_DATASETS || name === dataset);
  if (!every.length) return null;
  const widest = Math.max(...every.map((chart) => chart.panels.length));
  const isWhole = state.unfolded.has(block.key) || !isByDataset(block);
  const charts = isWhole ? every : every.slice(0, Math.max(1, Math.floor(FIRST_PANELS / widest)));
  const panels = charts.flatMap((chart) =>
    chart.panels.map((part, i) => filled(panel(chart, part), !i && widest > 2 ? { class: "panel first" } : {}, [])),
  );
  const loneFront = panels.length === 1 && charts[0].front.length > 0; // it holds every algorithm
  const columns = loneFront ? 1 : widest === 2 || panels.length < 3 ? 2 : 3;
  const sheet = (own) => html("div", { class: "sheet" }, legend(charts), html("div", { class: "panels", "data-columns": columns }, own));
  const rest = html("p", { class: "note" }, `${charts.length} of ${every.length} datasets. For another, set Dataset. `, unfoldButton(block, "Show all"));
  return [chunks(panels, state.printing ? PRINTED_PANELS : panels.length).map(sheet), charts.length < every.length ? rest : []];
}

function sketchOf({ content: [width, height, strokes, texts, marks], title }) {
  const lines = strokes.map(([x, y, thickness, colour, role]) => {
    const points = x.map((across, i) => `${across},${y[i]}`).join(" ");
    return svg("polyline", { points, fill: "none", stroke: colour, "stroke-width": thickness, class: role });
  });
  const box = { class: "sketch", viewBox: `0 0 ${width} ${height}`, style: `--width: ${width}px`, role: "img", "aria-label": title };
  const picture = svg("svg", box, lines, texts.map((text) => words(...text)), marks.map(([x, y, name]) => mark(name, x, y)));
  return scrolling(picture);
}
