// The address holds the view, as #dataset=…&metric=…&ratio=…&noise=…&section=…. A plain #noise names a section.

const switches = Object.fromEntries(all("#controls select").map((select) => [select.name, select]));
const sections = all("main section");
const openingValue = (select) => [...select.options].find((option) => option.defaultSelected).value;

// Where the page's content begins, below the switches.
const upperEdge = () => byId("controls").getBoundingClientRect().bottom;
const beingRead = (nodes) => nodes.find((node) => node.getBoundingClientRect().bottom > upperEdge() + 40);
const sectionBeingRead = () => (beingRead(sections) ?? sections.at(-1)).id;

// It names the opening view's settings too, so that a link outlasts a report that opens at another.
function addressOf(section) {
  const fields = new URLSearchParams(Object.values(switches).filter(({ value }) => value).map(({ name, value }) => [name, value]));
  for (const name of state.picked) fields.append("only", name);
  for (const [key, { heading, falling }] of state.sorted) fields.append(falling ? "falling" : "rising", `${key}/${heading}`);
  fields.append("section", section);
  return `#${fields}`.replaceAll("%2C", ",");
}

function relink() {
  report.shown = addressOf("");
  for (const link of all('a[href^="#"]')) link.href = addressOf((link.dataset.target ??= link.hash.slice(1)));
}

function rewriteAddress(method = "replaceState") {
  history[method](null, "", addressOf(sectionBeingRead()));
  relink();
}

// Sets the switches and the state. Returns the section that the address names.
function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const unknown = [];
  for (const select of Object.values(switches)) {
    const value = fields.get(select.name) ?? openingValue(select);
    const known = [...select.options].some((option) => option.value === value);
    select.value = known ? value : openingValue(select);
    if (!known) unknown.push(`${select.name} ${value}`);
  }
  byId("stale").hidden = !unknown.length;
  byId("stale").textContent = `The address asks for ${unknown.join(" and ")}, which this report does not have. The switches say what is shown.`;
  state.picked = new Set(fields.getAll("only"));
  state.sorted.clear();
  for (const order of ["rising", "falling"])
    for (const [key, ...heading] of fields.getAll(order).map((text) => text.split("/")))
      state.sorted.set(key, { heading: heading.join("/"), falling: order === "falling" });
  const named = fields.get("section") ?? location.hash.slice(1);
  return !unknown.length && sections.some(({ id }) => id === named) ? named : sections[0].id;
}

function landOn(section) {
  const top = scrollY + byId(section).getBoundingClientRect().top - byId("controls").offsetHeight;
  scrollTo(0, section === sections[0].id ? 0 : top);
}

// The keyboard goes on from the section that a link names.
function enter(section) {
  landOn(section);
  byId(section).focus({ preventScroll: true });
}
