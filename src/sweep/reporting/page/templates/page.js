// Shows the blocks that belong to the switches' setting.

const chosen = (name) => report.choices[name][switches[name].selectedIndex];
const figureOf = (block) => all("figure").find((figure) => figure.block === block);
const KINDS = { text: () => [], charts: chartsOf, sketch: sketchOf, table: tableOf };

// Whether the Dataset switch narrows it.
const isByDataset = ({ kind, content }) => (kind === "table" ? content.datasets.length > 0 : kind === "charts" && content[0][0] !== ALL_DATASETS);

function methodOf({ command, method }) {
  if (!command) return [];
  return html("details", {}, html("summary", {}, "Method and command"), html("p", {}, method.join(" ")), html("code", { class: "command for-screen" }, command));
}

// `said` holds the notes that stand further up, and are not repeated.
function figure(block, said) {
  const content = KINDS[block.kind](block);
  if (!content) return [];
  const paragraph = (texts, kinds) => {
    const fresh = texts.filter((text) => !said.has(text) && said.add(text));
    return fresh.length ? html("p", { class: kinds }, fresh.join(" ")) : [];
  };
  const isOverall = chosen("dataset").value && report.choices.dataset.length > 2 && block.kind !== "text" && !isByDataset(block);
  const scope = isOverall ? html("span", { class: "scope" }, "not narrowed by Dataset") : [];
  const parts = [
    html("figcaption", {}, html("h3", {}, block.title), scope),
    content,
    paragraph(block.notes, "note"),
    paragraph(block.cautions, "note caution"),
    block.kind === "text" ? [] : html("div", { class: "tools" }, downloadButtons(block), methodOf(block)),
  ];
  return Object.assign(html("figure", { class: block.kind, "data-name": block.name, tabindex: -1 }, parts), { block });
}

function show() {
  overflows.disconnect();
  const said = new Set();
  for (const place of all("[data-section]")) {
    const figures = (report.blocks[place.dataset.section] ?? []).flatMap((block) => figure(block, said));
    const empty = html("p", { class: "soft" }, "This view has nothing on that. Try another Dataset, Metric, K/N or Noise.");
    place.replaceChildren(...(figures.length ? figures : [empty]));
  }
  byId("findings").replaceChildren(...report.findings.map(([topic, text]) => html("li", {}, html("b", {}, `${topic}.`), ` ${text}`)));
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
    [state.printing, closed, scrolled] = [true, all("#about details:not([open]), #incomplete details:not([open], .cause)"), scrollY];
    show();
    for (const details of [...closed, ...all("figure details")]) details.open = true;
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
    if (isSameView || section !== sectionBeingRead()) enter(section);
  });
  // A link to the address that the page already has is no navigation.
  document.addEventListener("click", ({ target }) => {
    const link = target.closest("a[data-target]");
    if (link?.hash === location.hash) enter(link.dataset.target);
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

// A large study has many times more than one view needs, so a block is unpacked when it is shown.
async function unpackView() {
  // A metric for classes says nothing about a dataset of numbers.
  const fits = ({ metrics }) => metrics.some((name) => chosen("dataset").metrics.includes(name));
  report.choices.metric.forEach((choice, i) => (switches.metric.options[i].disabled = !fits(choice)));
  if (!fits(chosen("metric"))) switches.metric.selectedIndex = report.choices.metric.findIndex(fits);

  const metrics = chosen("metric").metrics.filter((name) => chosen("dataset").metrics.includes(name));
  const { sections, findings } = report.views[[metrics.join(","), chosen("ratio").value, chosen("noise").value].join("\n")];
  const turn = (report.turn = Symbol());
  document.body.classList.remove("ready");
  const ofSection = async ([section, numbers]) => [section, await Promise.all(numbers.map((number) => unpacked(report.packed[number])))];
  const blocks = await Promise.all(Object.entries(sections).map(ofSection));
  if (turn !== report.turn) return new Promise(() => {}); // a later choice has overtaken this one
  Object.assign(report, { blocks: Object.fromEntries(blocks), findings });
  document.body.classList.add("ready");
}

async function start() {
  history.scrollRestoration = "manual"; // the browser would restore a place before the content is there
  report = await unpacked(byId("settings").textContent);
  report.looks = new Map(report.looks);
  report.packed = byId("blocks").textContent.split(" ");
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
