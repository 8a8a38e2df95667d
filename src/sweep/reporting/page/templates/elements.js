// Every number, scale and word was settled in Python. These scripts only show them.
// Text enters the page as text nodes and attribute values, never as markup.

let report; // the settings, with the blocks of all parts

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

const isUnfolded = (block) => state.printing || state.unfolded.has(block.key);

function unfoldButton(block, text) {
  const unfold = () => {
    state.unfolded.add(block.key);
    redraw(block);
  };
  return button({ class: "more" }, unfold, text);
}
