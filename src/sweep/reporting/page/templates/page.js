// Shows the blocks that belong to the switches' setting. Every number, scale and word was settled in Python.
// Text enters the page only as text nodes and attribute values, never as markup.
"use strict";

const PANEL = { width: 260, height: 172, left: 44, right: 6, top: 5, bottom: 28 };
const SCALES = { linear: (v) => v, log: Math.log10, shortfall: (v) => -Math.log10(1 - v) };
const FIRST_ROWS = 12; // of a long table, until the reader asks for the rest
const ALL_DATASETS = ""; // in place of the name, in a chart that sums them up
const picked = new Set(); // algorithms that the reader has singled out
let report;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat());
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const line = (x1, y1, x2, y2, stroke, more = {}) => svg("line", { x1, y1, x2, y2, stroke, "stroke-width": 0.6, ...more });
const words = (x, y, text, anchor, more = {}) => svg("text", { x, y, "text-anchor": anchor, ...more }, text);

function mark(name, x, y, ...children) {
  const { colour, outline, inked } = report.looks.get(name);
  return svg(
    "g",
    { class: "mark", transform: `translate(${x} ${y})` },
    svg("path", { d: outline, fill: "#fff", stroke: colour, "stroke-width": 0.8, "stroke-linejoin": "round" }),
    svg("path", { d: inked, fill: colour }),
    ...children,
  );
}

function stroke(name, d) {
  const { colour, dashes } = report.looks.get(name);
  return svg("path", { d, fill: "none", stroke: colour, "stroke-dasharray": dashes.join(" ") || "none" });
}

// From a value to its place between `start` and `end`. What lies beyond the limits goes to the edge.
function placer([, scale, [low, high]], start, end) {
  const f = SCALES[scale];
  return (value) => start + ((end - start) * (f(Math.min(Math.max(value, low), high)) - f(low))) / (f(high) - f(low));
}

function panel([, xAxis, yAxis, , dodge, baseline, front, scatter], [title, series]) {
  const [left, right, top, bottom] = [PANEL.left, PANEL.width - PANEL.right, PANEL.top, PANEL.height - PANEL.bottom];
  const [x, y] = [placer(xAxis, left, right), placer(yAxis, bottom, top)];
  const frame = [
    yAxis[3].flatMap(([tick, text]) => [
      line(left, y(tick), right, y(tick), "#e4e4e4"),
      words(left - 3, y(tick), text, "end", { class: "tick" }),
    ]),
    xAxis[3].flatMap(([tick, text]) => [
      line(x(tick), bottom, x(tick), bottom + 2.5, "#000"),
      words(x(tick), bottom + 8, text, "middle", { class: "tick" }),
    ]),
    front.length ? svg("polyline", { class: "front", points: front.map(([share, score]) => `${x(share)},${y(score)}`).join(" ") }) : [],
    baseline ? line(left, y(0), right, y(0), "#000") : [],
    scatter ? line(x(0), top, x(0), bottom, "#000") : [],
    line(left, top, left, bottom, "#000"),
    line(left, bottom, right, bottom, "#000"),
    words((left + right) / 2, bottom + 20, xAxis[0], "middle"),
    words(0, 0, yAxis[0], "middle", { transform: `translate(6 ${(top + bottom) / 2}) rotate(-90)` }),
  ];
  const drawn = series.map(([name, points], i) => {
    const shift = (i - (series.length - 1) / 2) * dodge;
    const parts = [];
    let path = "";
    points.forEach(([setting, mean, low, high, n, dataset], j) => {
      if (mean === null) return;
      const [across, up] = [x(setting + shift), y(mean)];
      path += `${j && points[j - 1][1] !== null && !scatter ? "L" : "M"}${across} ${up}`;
      if (low !== null) parts.push(line(across, y(low), across, y(high), report.looks.get(name).colour, { opacity: 0.6 }));
      const interval = low === null ? "" : ` (${low} to ${high})`;
      const place = scatter ? ` on ${dataset}` : "";
      parts.push(mark(name, across, up, svg("title", {}, `${name}${place} at ${setting}: ${mean}${interval}, n = ${n}`)));
    });
    return svg("g", { "data-algorithm": name }, stroke(name, path), parts);
  });
  const box = { viewBox: `0 0 ${PANEL.width} ${PANEL.height}`, role: "img", "aria-label": `${yAxis[0]} against ${xAxis[0]}` };
  return html("div", { class: "panel" }, html("h4", {}, title.replaceAll("\n", scatter ? " " : ", ")), svg("svg", box, ...frame, drawn));
}

function legend(charts) {
  const present = new Set(charts.flatMap((chart) => chart[3].flatMap(([, series]) => series.map(([name]) => name))));
  const buttons = [...report.looks.keys()]
    .filter((name) => present.has(name))
    .map((name) => {
      const sample = svg("svg", { viewBox: "0 0 28 10" }, stroke(name, charts[0][7] ? "" : "M0 5H28"), mark(name, 14, 5));
      const button = html("button", { type: "button", value: name, title: "Single out" }, sample, name);
      button.onclick = () => {
        if (!picked.delete(name)) picked.add(name);
        emphasise();
      };
      return button;
    });
  return html("div", { class: "legend" }, buttons);
}

function emphasise() {
  for (const figure of document.querySelectorAll("figure:has(.legend)")) {
    const buttons = [...figure.querySelectorAll(".legend button")];
    const any = buttons.some((button) => picked.has(button.value));
    for (const button of buttons) button.setAttribute("aria-pressed", picked.has(button.value));
    for (const series of figure.querySelectorAll("[data-algorithm]"))
      series.classList.toggle("faint", any && !picked.has(series.dataset.algorithm));
  }
}

// Each takes a block's content and the chosen dataset, if there is one.
const KINDS = {
  text: () => [],
  charts(all, dataset) {
    const charts = all.filter(([name]) => dataset === null || name === ALL_DATASETS || name === dataset);
    if (!charts.length) return null;
    const widest = Math.max(...charts.map((chart) => chart[3].length));
    const panels = charts.flatMap((chart) =>
      chart[3].map((part, i) => filled(panel(chart, part), !i && widest > 2 ? { class: "panel first" } : {}, [])),
    );
    const few = widest === 2 || panels.length < 3;
    const loneFront = panels.length === 1 && charts[0][6].length > 0; // it holds every algorithm
    return [legend(charts), html("div", { class: loneFront ? "panels lone" : few ? "panels few" : "panels" }, panels)];
  },
  sketch([width, height, strokes, texts, marks]) {
    const size = { viewBox: `0 0 ${width} ${height}`, style: `max-width: ${1.65 * width}px; min-width: ${width}px` };
    const lines = strokes.map(([x, y, thickness, colour, role]) => {
      const points = x.map((across, i) => `${across},${y[i]}`).join(" ");
      return svg("polyline", { points, fill: "none", stroke: colour, "stroke-width": thickness, class: role });
    });
    const rest = [...texts.map((annotation) => words(...annotation)), ...marks.map(([x, y, name]) => mark(name, x, y))];
    return [html("div", { class: "scroll" }, svg("svg", { class: "sketch", ...size }, lines, rest))];
  },
  table({ header, rows: all, footer, right, long }, dataset) {
    const rows = long && dataset !== null ? all.filter((row) => row[0][0] === dataset) : all;
    if (!rows.length) return null;
    const side = (j) => (right[j] ? "right" : "");
    const cell = ([text, bold, detail], j) => {
      const kinds = [side(j), bold ? "best" : "", j && header[j] === dataset ? "chosen" : ""];
      return html("td", { class: kinds.join(" ").trim() }, text, detail ? html("small", /^[▲▼]/.test(detail) ? { class: "decided" } : {}, detail) : []);
    };
    const head = html("tr", {}, header.map((text, j) => html("th", { class: side(j), scope: "col" }, text)));
    const tr = (row) => html("tr", !long && row[0][0] === dataset ? { class: "chosen" } : {}, row.map(cell));
    const first = long && rows.length > 1.5 * FIRST_ROWS ? rows.slice(0, FIRST_ROWS) : rows;
    const body = html("tbody", {}, first.map(tr));
    const more = html("button", { type: "button", class: "more" }, `Show all ${rows.length} rows`);
    more.onclick = () => {
      body.replaceChildren(...rows.map(tr));
      more.remove();
    };
    const part = `These are the rows of ${dataset}. The notes and the count of comparisons are for the whole table, with all datasets.`;
    return [
      html("div", { class: "scroll", tabindex: 0 }, html("table", {}, html("thead", {}, head), body, html("tfoot", {}, footer.map(tr)))),
      ...(first.length < rows.length ? [more] : []),
      ...(rows.length < all.length ? [html("p", { class: "note" }, part)] : []),
    ];
  },
};

function figure({ kind, title, content, notes, warnings, source }, dataset) {
  const parts = KINDS[kind](content, dataset);
  if (!parts) return [];
  const remarks = [
    notes.length ? html("p", { class: kind === "text" ? "soft" : "note" }, notes.join(" ")) : [],
    warnings.length ? html("p", { class: "note caution" }, warnings.join(" ")) : [],
    source ? html("details", { class: "note" }, html("summary", {}, "Command"), html("code", {}, source)) : [],
  ].flat();
  return html("figure", { class: kind }, title ? html("figcaption", {}, title) : [], parts, remarks);
}

const switches = Object.fromEntries([...document.querySelectorAll("#controls select")].map((select) => [select.name, select]));

function show() {
  const dataset = report.datasets[switches.dataset.selectedIndex];
  // A metric for classes says nothing about a dataset of numbers.
  for (const option of switches.metric.options) option.disabled = !dataset.metrics.includes(option.index);
  if (switches.metric.selectedOptions[0].disabled) switches.metric.selectedIndex = dataset.metrics[0];
  const blocks = report.blocks.filter(({ when }) =>
    Object.entries(when).every(([name, positions]) => positions.includes(switches[name].selectedIndex)),
  );
  for (const place of document.querySelectorAll("[data-section]")) {
    const figures = blocks.filter((block) => block.section === place.dataset.section).flatMap((block) => figure(block, dataset.name));
    place.replaceChildren(...(figures.length ? figures : [html("p", { class: "soft" }, place.dataset.empty)]));
  }
  emphasise();
}

// Sections above change their height, so the one being read is held in place.
function switched() {
  const edge = document.getElementById("controls").getBoundingClientRect().bottom;
  const reading = [...document.querySelectorAll("main section")].find((section) => section.getBoundingClientRect().bottom > edge + 60);
  const before = reading.getBoundingClientRect().top;
  show();
  const { top, height } = reading.getBoundingClientRect();
  scrollBy(0, top - (before + height > edge + 60 ? before : edge));
}

async function start() {
  const bytes = Uint8Array.from(atob(document.getElementById("data").textContent), (letter) => letter.charCodeAt(0));
  report = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  report.looks = new Map(report.looks);
  const controls = document.getElementById("controls");
  controls.onchange = switched;
  new ResizeObserver(() => document.body.style.setProperty("--controls", `${controls.offsetHeight}px`)).observe(controls);
  show();
  document.body.classList.add("ready");
}

start();
