// Tables: sorted, folded, and for print cut into strips that fit the paper.

const FIRST_ROWS = 12; // of a long table, until the reader asks for the rest
const PRINTED_LETTERS = 104; // that fit across A4 or Letter at the size of the print style
const WRAPPED_LETTERS = 26; // a longer text wraps
const LABELS = ["dataset", "algorithm", "noise", "ratio", "metric"];
const collator = new Intl.Collator("en", { numeric: true });

// With the footer's.
function rowsOf({ columns }) {
  const cell = (packed) => {
    const [text, detail = ""] = packed.replace("\t", "").split("\n");
    return { text, detail, bold: packed.startsWith("\t") };
  };
  return (columns[0] ?? []).map((_, i) => columns.map((column) => cell(column[i])));
}

// By the number that a cell begins with. Cells without one come last either way.
function sortedRows(rows, j, numeric, falling) {
  const sign = falling ? -1 : 1;
  const value = (row) => parseFloat(row[j].text.replace(/^(-?)inf/, "$1Infinity"));
  const byNumber = (a, b) => isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b)) || 0;
  return [...rows].sort(numeric ? byNumber : (a, b) => sign * collator.compare(a[j].text, b[j].text));
}

// Lists of columns. Each begins with those that name the rows.
function strips(header, rows, right, nLabels) {
  const widths = header.map((heading, j) => {
    const longest = rows.reduce((most, row) => Math.max(most, row[j].text.length, row[j].detail.length), 0);
    return 3 + Math.max(right[j] ? longest : Math.min(longest, WRAPPED_LETTERS), Math.min(heading.length, 12));
  });
  const labels = [...header.keys()].slice(0, nLabels);
  const found = [[...labels]];
  for (let j = nLabels; j < header.length; j++) {
    const last = found.at(-1);
    if (last.length > nLabels && last.reduce((sum, k) => sum + widths[k], widths[j]) > PRINTED_LETTERS) found.push([...labels]);
    found.at(-1).push(j);
  }
  return found;
}

function tableOf(block, dataset) {
  const { header, length, right, long } = block.content;
  const every = rowsOf(block.content);
  const footer = every.slice(length);
  const sorting = state.sorted.get(block.key);
  const sortedBy = header.indexOf(sorting?.heading);
  let rows = every.slice(0, length);
  if (sortedBy >= 0) rows = sortedRows(rows, sortedBy, right[sortedBy], sorting.falling);
  const isChosen = (text) => dataset.value !== "" && text === dataset.text;
  const ofDataset = (row) => header[0] === "dataset" && isChosen(row[0].text);
  const narrowed = long && dataset.value !== "" && !isUnfolded(block);
  if (narrowed) rows = rows.filter(ofDataset);
  else if (long && !isUnfolded(block) && length > 1.5 * FIRST_ROWS) rows = rows.slice(0, FIRST_ROWS);
  if (narrowed && !rows.length) return null;
  const nLabels = Math.max(1, Math.min(3, header.findIndex((heading, j) => right[j] || !LABELS.includes(heading))));

  const attributes = (j, ...more) => {
    const kinds = [right[j] ? "right" : "", j < nLabels ? "label" : "", j && block.content.turned && isChosen(header[j]) ? "chosen" : "", ...more];
    return { class: kinds.filter(Boolean).join(" "), ...(j < nLabels ? { style: `--place: ${j}` } : {}) };
  };
  const heading = (j) => {
    const sort = () => {
      // Numbers fall first and names rise first. The third click restores the table's own order.
      const first = Boolean(right[j]);
      if (j === sortedBy && sorting.falling !== first) state.sorted.delete(block.key);
      else state.sorted.set(block.key, { heading: header[j], falling: j === sortedBy ? !first : first });
      const { scrollLeft } = figureOf(block).querySelector(".scroll");
      const figure = redraw(block);
      all("thead button", figure)[j].focus({ preventScroll: true });
      figure.querySelector(".scroll").scrollLeft = scrollLeft;
      rewriteAddress();
    };
    const order = j === sortedBy ? { "aria-sort": sorting.falling ? "descending" : "ascending" } : {};
    return html("th", { ...attributes(j), ...order, scope: "col" }, state.printing ? header[j] : button({ title: "Sort" }, sort, header[j]));
  };
  const cell = ({ text, bold, detail }, j) => {
    const below = detail ? html("small", /^[▲▼]/.test(detail) ? { class: "decided" } : {}, detail) : [];
    return html("td", attributes(j, bold ? "best" : "", !right[j] && text.length > WRAPPED_LETTERS ? "prose" : ""), text, below);
  };
  const table = (columns) => {
    const tr = (row) => html("tr", !narrowed && ofDataset(row) ? { class: "chosen" } : {}, columns.map((j) => cell(row[j], j)));
    const parts = [html("thead", {}, html("tr", {}, columns.map(heading))), html("tbody", {}, rows.map(tr)), html("tfoot", {}, footer.map(tr))];
    return html("div", { class: "scroll", tabindex: 0 }, html("table", { style: `--labels: ${nLabels}` }, parts));
  };
  const part = `These are the rows of ${dataset.text}. The notes, the count of comparisons and the downloads are for the whole table.`;
  return [
    (state.printing ? strips(header, every, right, nLabels) : [[...header.keys()]]).map(table),
    rows.length < length ? unfoldButton(block, `Show all ${length} rows`) : [],
    narrowed && rows.length < length ? html("p", { class: "note" }, part) : [],
  ];
}
