// Every number, scale and word was settled in Python. These scripts only show them.
// Text enters the page as text nodes and attribute values, never as markup.

let report; // the settings, with the view on the screen

// What the reader has chosen beside the switches. A key names a block, and is the same in every view.
const state = {
  picked: new Set(), // algorithms that are singled out
  sorted: new Map(), // by key, a column's heading and whether it falls
  unfolded: new Set(),
  printing: false,
};

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity));
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function button(attributes, onclick, ...children) {
  return Object.assign(html("button", { type: "button", ...attributes }, ...children), { onclick });
}

const chunks = (items, size) => Array.from({ length: Math.ceil(items.length / size) }, (_, i) => items.slice(i * size, (i + 1) * size));

function unfoldButton(block, text) {
  const unfold = () => {
    state.unfolded.add(block.key);
    show();
    figureOf(block).focus({ preventScroll: true });
  };
  return button({ class: "more" }, unfold, text);
}

// What is wider than the screen says so, and the keyboard can reach it.
const overflows = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const isCut = target.scrollWidth > target.clientWidth + 1;
    requestAnimationFrame(() => target.parentNode.classList.toggle("cut", isCut));
    target.tabIndex = isCut ? 0 : -1;
  }
});

function scrolling(content) {
  const pane = html("div", { class: "scroll" }, content);
  overflows.observe(pane);
  return html("div", {}, html("p", { class: "hint" }, "Scroll sideways for the rest →"), pane);
}
