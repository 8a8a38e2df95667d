// Shows the blocks that belong to the switches' setting.

const chosen = (name) => report.choices[name][switches[name].selectedIndex];
const figureOf = (block) => all("figure").find((figure) => figure.block === block);
const KINDS = { text: () => [], charts: chartsOf, sketch: sketchOf, table: tableOf };

function isInView({ section, kind, metrics = [], ratio, noise, alone, datasets }) {
  const [dataset, metric] = [chosen("dataset"), chosen("metric")];
  if (ratio && ratio !== chosen("ratio").value) return false;
  if (noise && noise !== chosen("noise").value) return false;
  if (!metrics.every((name) => metric.metrics.includes(name))) return false;
  if (alone && metrics.length < metric.metrics.length) return false;
  // A table over all noise settings gives way to that of the chosen one.
  const overNoises = section === "robustness" && !noise && kind !== "charts";
  if (overNoises && report.clean.length && !report.clean.includes(chosen("noise").value)) return false;
  if (datasets && dataset.value && !datasets.includes(dataset.value)) return false;
  return section === "answer" || metrics.every((name) => metrics.length > 1 || dataset.metrics.includes(name));
}

function commandOf({ command, kind }) {
  if (!command) return [];
  const line = html("code", { class: "command" }, command);
  if (kind === "text") return line;
  const hint = html("p", {}, "With --format latex or --format csv it prints what the buttons save.");
  return html("details", { class: "for-screen" }, html("summary", {}, "Command"), line, hint);
}

function figure(block) {
  const { kind, title, lead = [], notes = [], warnings = [] } = block;
  const dataset = chosen("dataset");
  const content = KINDS[kind](block, dataset);
  if (!content) return [];
  const paragraph = (texts, kinds) => (texts.length ? html("p", { class: kinds }, texts.join(" ")) : []);
  const tools = html("div", { class: "tools" }, kind === "text" ? [] : downloadButtons(block, dataset), commandOf(block));
  const parts =
    block.section === "answer"
      ? answerOf(block, [content, tools])
      : [
          title ? html("figcaption", {}, title) : [],
          paragraph(lead, "lead"),
          content,
          paragraph(notes, kind === "text" ? "soft" : "note"),
          paragraph(warnings, "note caution"),
          tools,
        ];
  return Object.assign(html("figure", { class: kind, "data-name": block.name }, parts), { block });
}

function answerOf({ title, notes, kind }, picture) {
  const more = html("p", { class: "note for-screen" }, html("a", { href: "#names" }, "What the names mean, and how to choose another reference"));
  return [
    html("h2", {}, title),
    html("div", { class: "picture" }, kind === "text" ? [] : picture),
    html("div", { class: "reasons" }, notes.map((note) => html("p", {}, note)), more),
  ];
}

function redraw(block) {
  const fresh = figure(block);
  figureOf(block).replaceWith(fresh);
  emphasise();
  return fresh;
}

function show() {
  const blocks = report.blocks.filter(isInView);
  const absences = blocks.filter(({ section }) => section === "absent");
  const ofDatasets = absences.filter(({ name }) => name === "datasets").flatMap(({ notes }) => notes);
  for (const place of all("[data-section]")) {
    const figures = blocks.filter(({ section }) => section === place.dataset.section).flatMap(figure);
    place.replaceChildren(...(figures.length ? figures : [html("p", { class: "soft" }, [place.dataset.empty, ...ofDatasets].join(" "))]));
  }
  byId("absent").hidden = !absences.length;
  byId("absent").lastChild.replaceChildren(...absences.map(({ notes }) => html("li", {}, notes)));
  byId("elsewhere").hidden = ["metric", "ratio", "noise"].every((name) => switches[name].value === openingValue(switches[name]));
  const references = [...new Set(blocks.flatMap(({ reference }) => reference ?? []))];
  byId("references").replaceChildren(...(references.length ? [": here ", html("b", {}, references.join(" and "))] : []));
  showTip(null);
  emphasise();
  relink();
}

// What is above changes its height, so the figure being read is held in place, or else its section.
function showInPlace() {
  const section = byId(sectionBeingRead());
  const read = beingRead(all("figure", section));
  const top = (node) => node.getBoundingClientRect().top;
  const [sectionTop, figureTop, scrolled] = [top(section), read && top(read), scrollY];
  const isAtStart = section === sections[0];
  show();
  const same = read && figureTop < upperEdge() && all("figure", section).find(({ block }) => block.key === read.block.key);
  if (isAtStart) scrollTo(scrollX, scrolled);
  else scrollBy(0, same ? top(same) - figureTop : top(section) - sectionTop);
  if (sectionBeingRead() !== section.id) landOn(section.id); // it has shrunk
}

function watchPrinting() {
  let closed, scrolled;
  addEventListener("beforeprint", () => {
    if (state.printing) return;
    [state.printing, closed, scrolled] = [true, all("details:not([open])"), scrollY];
    for (const details of closed) details.open = true;
    show();
  });
  addEventListener("afterprint", () => {
    if (!state.printing) return;
    state.printing = false;
    for (const details of closed) details.open = false;
    show();
    scrollTo(0, scrolled);
  });
}

function watchAddress() {
  let pause;
  // Links to sections and the Back button both arrive here.
  addEventListener("popstate", async () => {
    const section = readAddress();
    clearTimeout(pause);
    await unpackView();
    const isSameView = addressOf("") === report.shown;
    if (!isSameView) showInPlace();
    if (isSameView || section !== sectionBeingRead()) landOn(section);
  });
  // A link to the address that the page already has is no navigation.
  document.addEventListener("click", ({ target }) => {
    const link = target.closest("a[data-target]");
    if (link?.hash === location.hash) landOn(link.dataset.target);
  });
  addEventListener("scroll", () => {
    clearTimeout(pause);
    pause = setTimeout(() => state.printing || rewriteAddress(), 200);
  });
  byId("controls").onchange = async () => {
    byId("stale").hidden = true;
    clearTimeout(pause);
    await unpackView();
    showInPlace();
    rewriteAddress("pushState");
  };
}

// JSON, in gzip, in base64.
function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function blocksOf(part) {
  const blocks = await unpacked(part.textContent.split(" ")[0]);
  const inOrder = blocks.sort((a, b) => a.place - b.place);
  return inOrder.map(({ kind = "text", ...block }) => {
    const key = [...(block.metrics ?? []), block.name, kind].join("-").replaceAll("/", "-");
    return { ...block, kind, key, part };
  });
}

// A large study has many times more than one view needs, so a part is unpacked when it is first shown.
async function unpackView() {
  // A metric for classes says nothing about a dataset of numbers.
  const fits = ({ metrics }) => metrics.some((name) => chosen("dataset").metrics.includes(name));
  report.choices.metric.forEach((choice, i) => (switches.metric.options[i].disabled = !fits(choice)));
  if (!fits(chosen("metric"))) switches.metric.selectedIndex = report.choices.metric.findIndex(fits);

  const parts = all("script.part").filter(({ dataset }) => {
    const metrics = JSON.parse(dataset.metrics);
    const hasMetric = !metrics.length || metrics.some((name) => chosen("metric").metrics.includes(name));
    return hasMetric && ["", chosen("ratio").value].includes(dataset.ratio);
  });
  const turn = (report.turn = Symbol());
  document.body.classList.remove("ready");
  const blocks = await Promise.all(parts.map((part) => (part.blocks ??= blocksOf(part))));
  if (turn !== report.turn) return new Promise(() => {}); // a later choice has overtaken this one
  report.blocks = blocks.flat();
  document.body.classList.add("ready");
}

async function start() {
  history.scrollRestoration = "manual"; // the browser would restore a place before the content is there
  report = await unpacked(byId("settings").textContent);
  report.looks = new Map(report.looks);
  const controls = byId("controls");
  new ResizeObserver(() => document.body.style.setProperty("--controls", `${controls.offsetHeight}px`)).observe(controls);
  const other = byId("other-reference");
  other.onchange = ({ target }) => (other.querySelector("code").textContent = target.value);
  const section = readAddress();
  await unpackView();
  show();
  landOn(section);
  watchAddress();
  watchMarkers();
  watchPrinting();
}

start();
