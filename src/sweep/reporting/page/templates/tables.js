// Tables: narrowed to a dataset, sorted, folded, and for print cut into strips that fit the paper.

const FIRST_ROWS = 12; // of many datasets, until the reader asks for the rest
const PRINTED_LETTERS = 104; // that fit across A4 or Letter at the size of the print style
const WRAPPED_LETTERS = 26; // a longer text wraps
const collator = new Intl.Collator("en", { numeric: true });

// By the first number in a cell. Cells without one come last either way.
function inOrder(textOf, numeric, falling) {
  const sign = falling ? -1 : 1;
  const value = (i) => parseFloat(textOf(i).replace("× ", "").replace("−", "-").replace(/^(-?)inf/, "$1Infinity"));
  if (!numeric) return (a, b) => sign * collator.compare(textOf(a), textOf(b));
  return (a, b) => isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b)) || 0;
}

// The positions of the rows and columns that the reader has chosen. Both the screen and the downloads follow this.
function chosenPart(block) {
  const { header, rows, length, right, datasets } = block.content;
  const dataset = chosen("dataset").value && datasets.length && String(datasets) !== chosen("dataset").text ? chosen("dataset") : null;
  const places = [...rows.keys()];
  const part = { dataset, columns: [...header.keys()], body: places.slice(0, length), footer: places.slice(length) };
  if (dataset && header[0] === "dataset") [part.body, part.footer] = [part.body.filter((i) => rows[i][0][0] === dataset.text), []];
  else if (dataset) part.columns = part.columns.filter((j) => !j || header[j] === dataset.text);
  const sorting = state.sorted.get(block.key);
  const j = part.columns.find((j) => header[j] === sorting?.heading);
  if (j !== undefined) part.body.sort(inOrder((i) => rows[i][j][0], right[j], sorting.falling));
  return part;
}

const partNote = (name) => `This is the part for ${name} of a table whose notes and correction cover all datasets.`;

// Lists of columns. Each begins with the one that names the rows.
function strips({ header, rows, right }, columns) {
  const width = (j) => {
    const longest = rows.reduce((most, row) => Math.max(most, row[j][0].length, row[j][1].length), 0);
    return 3 + Math.max(right[j] ? longest : Math.min(longest, WRAPPED_LETTERS), Math.min(header[j].length, 12));
  };
  const found = [[0]];
  for (const j of columns.slice(1)) {
    if (found.at(-1).length > 1 && found.at(-1).reduce((sum, k) => sum + width(k), width(j)) > PRINTED_LETTERS) found.push([0]);
    found.at(-1).push(j);
  }
  return found;
}

function tableOf(block) {
  const { header, rows, right, datasets } = block.content;
  const { dataset, columns, body, footer } = chosenPart(block);
  if (dataset && !datasets.includes(dataset.text)) return null;
  const shown = header[0] === "dataset" && body.length > 1.5 * FIRST_ROWS && !state.printing && !state.unfolded.has(block.key) ? body.slice(0, FIRST_ROWS) : body;
  const sorting = state.sorted.get(block.key);

  const kinds = (j, bold) => ({ class: [right[j] && "right", !j && "label", bold && "best", header[j].length > 12 && "long"].filter(Boolean).join(" ") });
  const heading = (j) => {
    const isSorted = header[j] === sorting?.heading;
    const sort = () => {
      // Numbers fall first and names rise first. The third click restores the table's own order.
      if (isSorted && sorting.falling !== right[j]) state.sorted.delete(block.key);
      else state.sorted.set(block.key, { heading: header[j], falling: isSorted ? !right[j] : right[j] });
      const { scrollLeft } = figureOf(block).querySelector(".scroll");
      show();
      all("thead button", figureOf(block))[columns.indexOf(j)].focus({ preventScroll: true });
      figureOf(block).querySelector(".scroll").scrollLeft = scrollLeft;
      rewriteAddress();
    };
    const order = isSorted ? { "aria-sort": sorting.falling ? "descending" : "ascending" } : {};
    return html("th", { ...kinds(j), ...order, scope: "col" }, state.printing ? header[j] : button({ title: "Sort" }, sort, header[j]));
  };
  const cell = ([text, detail, bold], j) =>
    html("td", kinds(j, bold), text, detail ? html("small", /^[▲▼]/.test(detail) ? { class: "decided" } : {}, detail) : []);
  const table = (columns) => {
    const tr = (i) => html("tr", {}, columns.map((j) => cell(rows[i][j], j)));
    const parts = [html("thead", {}, html("tr", {}, columns.map(heading))), html("tbody", {}, shown.map(tr)), html("tfoot", {}, footer.map(tr))];
    return scrolling(html("table", {}, parts));
  };
  return [
    (state.printing ? strips(block.content, columns) : [columns]).map(table),
    shown.length < body.length ? unfoldButton(block, `Show all ${body.length} rows`) : [],
    dataset ? html("p", { class: "note" }, partNote(dataset.text)) : [],
  ];
}
