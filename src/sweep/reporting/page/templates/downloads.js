// What is on the screen as a file: a table as LaTeX or CSV, and a figure as SVG.

function save(name, type, text) {
  const address = URL.createObjectURL(new Blob([text], { type }));
  html("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

// Joins the parts as `latex` in latex.py does.
function latexFile(block) {
  const { comments, opening, cells, page_lines: pageLines, remarks } = block.content.latex;
  const { dataset, columns, body, footer } = chosenPart(block);
  const linesOf = (i) => {
    const row = columns.map((j) => cells[i + 1][j]);
    return Array.from({ length: Math.max(...row.map((lines) => lines.length)) }, (_, k) => `${row.map((lines) => lines[k] ?? "").join(" & ")} \\\\`);
  };
  const rows = body.map(linesOf);
  const tallest = Math.max(...rows.map((lines) => lines.length));
  const pages = chunks(rows, Math.max(1, Math.floor(pageLines / tallest)));
  const bodies = pages.map((page) => [page.map((lines) => lines.join("\n")).join(tallest > 1 ? "\n\\addlinespace\n" : "\n")]);
  if (footer.length) bodies.at(-1).push("\\midrule", ...footer.flatMap(linesOf));
  const head = [`${opening}{${columns.map((j) => (block.content.right[j] ? "r" : "l")).join("")}}`, "\\toprule", ...linesOf(-1), "\\midrule"];
  const tabulars = bodies.map((lines) => [...head, ...lines, "\\bottomrule", "\\end{tabular}}}"].join("\n"));
  const part = dataset ? ` ${partNote(dataset.latex)}` : "";
  return `${[...comments, tabulars.join("\n\\par\\medskip\n"), `${remarks}${part}\\par}`].join("\n")}\n`;
}

// The results behind the rows, in the command's columns and at full precision.
function csvFile(block) {
  const { dataset, body } = chosenPart(block);
  const { heading, lines } = block.content.csv;
  const order = new Map(body.map((row, place) => [row, place]));
  const kept = lines.filter(([, name]) => !dataset || name === dataset.text);
  kept.sort(([a], [b]) => (order.get(a) ?? -1) - (order.get(b) ?? -1));
  return `${[heading, ...kept.map(([, , line]) => line)].join("\n")}\n`;
}

const LETTER = 4.7; // a generous width, as the font of whoever opens the file is not known

function wrapped(text, width) {
  const lines = [""];
  for (const word of text.split(" ")) {
    if (lines.at(-1) && (lines.at(-1).length + 1 + word.length) * LETTER > width) lines.push("");
    lines.push(`${lines.pop()} ${word}`.trim());
  }
  return lines;
}

// The panels on the screen and their legend. Returns the size and the elements.
function assembledCharts(figure) {
  const panels = all(".panel", figure);
  const columns = Math.min(panels.length, Number(figure.querySelector(".panels").dataset.columns));
  const entries = all(".legend button", figure);
  const entryWidth = 40 + LETTER * Math.max(...entries.map((entry) => entry.textContent.length));
  const width = Math.max(columns * PANEL.width, entryWidth + 4);
  const parts = [];
  const copy = (picture, left, top) => svg("g", { transform: `translate(${left} ${top})` }, [...picture.cloneNode(true).children]);
  const headings = panels.map((one) => wrapped(one.querySelector("h4").textContent, PANEL.width - PANEL.left));
  const above = 8 + 10 * Math.max(...headings.map((lines) => lines.length));
  let [column, y] = [columns, -PANEL.height];
  panels.forEach((one, i) => {
    if (column === columns || one.classList.contains("first")) [column, y] = [0, y + PANEL.height + above];
    const [left, lines] = [PANEL.width * column++, headings[i]];
    parts.push(lines.map((text, k) => words(left + (PANEL.width + PANEL.left) / 2, y + 5 - 10 * (lines.length - k), text, "middle")));
    parts.push(copy(one.querySelector("svg"), left, y));
  });
  y += PANEL.height - 8;
  const inRow = Math.max(1, Math.floor((width - 4) / entryWidth));
  entries.forEach((entry, i) => {
    const left = 4 + entryWidth * (i % inRow);
    if (i % inRow === 0) y += 12;
    parts.push(copy(entry.querySelector("svg"), left, y), words(left + 32, y + 5, entry.textContent, "start"));
  });
  return [width, y + 14, parts];
}

// The caption is its description, and is not drawn.
function figureFile(block) {
  const figure = figureOf(block);
  const [width, height, parts] =
    block.kind === "charts"
      ? assembledCharts(figure)
      : [...block.content.slice(0, 2), [...figure.querySelector("svg.sketch").cloneNode(true).children]];
  const size = { width: `${width}pt`, height: `${height}pt`, viewBox: `0 0 ${width} ${height}` };
  const caption = [svg("title", {}, block.title), svg("desc", {}, block.notes.join(" "))];
  const paper = svg("rect", { width, height, fill: "#fff" });
  const picture = svg("svg", { ...size, "font-family": "Helvetica, Arial, sans-serif" }, caption, paper, parts);
  for (const node of all("*", picture)) for (const name of ["tabindex", "data-algorithm"]) node.removeAttribute(name);
  return `<?xml version="1.0" encoding="UTF-8"?>\n${new XMLSerializer().serializeToString(picture)}\n`;
}

function downloadButtons(block) {
  const dataset = isByDataset(block) && chosen("dataset").value;
  const stem = block.stem + (dataset ? `-${dataset.replace(/[^A-Za-z0-9]+/g, "-").slice(0, 60)}` : "");
  const saver = (text, suffix, type, file) => button({}, () => save(`${stem}.${suffix}`, type, file(block)), text);
  if (block.kind === "table") return [saver("LaTeX", "tex", "application/x-tex", latexFile), saver("CSV", "csv", "text/csv", csvFile)];
  return saver("SVG", "svg", "image/svg+xml", figureFile);
}
