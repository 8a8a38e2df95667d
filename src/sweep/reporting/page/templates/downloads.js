// A table's LaTeX and CSV, and a figure as an SVG file.

function save(name, type, text) {
  const address = URL.createObjectURL(new Blob([text], { type }));
  html("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

async function tableFile({ part, place }, suffix) {
  part.files ??= unpacked(part.textContent.split(" ")[1]);
  return (await part.files)[place][suffix];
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

// The title, the panels on the screen, their legend and their note. Returns the size and the elements.
function assembledCharts(figure, block) {
  const panels = all(".panel", figure);
  const columns = Math.min(panels.length, Number(figure.querySelector(".panels").dataset.columns));
  const entries = all(".legend button", figure);
  const entryWidth = 40 + LETTER * Math.max(...entries.map((entry) => entry.textContent.length));
  const width = Math.max(columns * PANEL.width, entryWidth + 4);
  const parts = [];
  let y = 0;
  const paragraph = (text, more) => parts.push(wrapped(text, 0.9 * width).map((part) => words(4, (y += 11), part, "start", more)));
  const copy = (picture, left, top) => svg("g", { transform: `translate(${left} ${top})` }, [...picture.cloneNode(true).children]);
  paragraph(block.title, { "font-weight": "bold" });
  const headings = panels.map((one) => wrapped(one.querySelector("h4").textContent, PANEL.width - PANEL.left));
  const above = 8 + 10 * Math.max(...headings.map((lines) => lines.length));
  let column = columns;
  y += 6 - PANEL.height;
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
  y += 10;
  paragraph((block.notes ?? []).join(" "), TICK);
  return [width, y + 10, parts];
}

function figureFile(block) {
  const figure = figureOf(block);
  const [width, height, parts] =
    block.kind === "charts"
      ? assembledCharts(figure, block)
      : [...block.content.slice(0, 2), [...figure.querySelector("svg.sketch").cloneNode(true).children]];
  const size = { width: `${width}pt`, height: `${height}pt`, viewBox: `0 0 ${width} ${height}` };
  const paper = svg("rect", { width, height, fill: "#fff" });
  const picture = svg("svg", { ...size, "font-family": "Helvetica, Arial, sans-serif" }, svg("title", {}, block.title), paper, parts);
  for (const node of all("*", picture)) for (const name of ["tabindex", "data-algorithm"]) node.removeAttribute(name);
  return `<?xml version="1.0" encoding="UTF-8"?>\n${new XMLSerializer().serializeToString(picture)}\n`;
}

function downloadButtons(block, dataset) {
  if (block.kind === "table") {
    const saver = (suffix, type) => async () => save(`${block.stem}.${suffix}`, type, await tableFile(block, suffix));
    return [button({}, saver("tex", "application/x-tex"), "LaTeX"), button({}, saver("csv", "text/csv"), "CSV")];
  }
  const isNarrowed = block.kind === "charts" && dataset.value && block.content.some(([name]) => name === dataset.value);
  const stem = block.stem + (isNarrowed ? `-${dataset.value.replace(/[^A-Za-z0-9]+/g, "-").slice(0, 60)}` : "");
  return [button({}, () => save(`${stem}.svg`, "image/svg+xml", figureFile(block)), "SVG")];
}
