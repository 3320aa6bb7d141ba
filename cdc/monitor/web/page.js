// Whatever comes from the job goes into the page as text, and never as markup.
"use strict";

const REFRESH_MS = 1000, PATIENCE_MS = 10000, MOST_TABLES = 200;
const TONES = {
  snapshot: "busy", streaming: "good", retrying: "warn", finished: "good", "finished-dirty": "warn",
  failed: "bad", frozen: "cold", thawing: "busy", thawed: "good", abandoned: "warn", stale: "warn",
};
const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, kind, ...children) => fill(document.createElement(tag), { class: kind }, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Leaves what has not changed, so that it keeps its selection and its scrolling.
function show(id, ...children) {
  const old = byId(id), fresh = fill(old.cloneNode(), {}, children);
  if (old.isEqualNode(fresh)) return;
  const offsets = [...old.querySelectorAll(".scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
  old.replaceChildren(...fresh.childNodes);
  old.querySelectorAll(".scroll").forEach((box, i) => box.scrollTo(...(offsets[i] ?? [0, 0])));
}

const count = (number) => number.toLocaleString("en");
const brief = (number) => number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

function duration(ms) {
  const units = [[864e5, "d"], [36e5, "h"], [6e4, "min"], [1e3, "s"]];
  const [size, name] = units.find(([least]) => ms >= least) ?? [1, "ms"];
  return `${+(ms / size).toFixed(1)} ${name}`;
}

const pill = (state) => html("span", `pill ${TONES[state] ?? ""}`, state);
// The server's estimate can be missing, or too low.
const percentDone = (rows, estimate) => (rows < estimate ? Math.floor((100 * rows) / estimate) : null);

function bar(percent, tone) {
  const done = html("div", "");
  done.style.width = `${Math.min(percent, 100)}%`;
  return html("div", `bar ${tone}`, done);
}

const meter = (label, percent, tone, text = `${Math.min(Math.round(percent), 100)}%`) =>
  [html("small", "", label), bar(percent, tone), html("small", "", text)];

function showHeading({ name, phase, position, lastError, notShown, frozen, stale, repairs = [] }) {
  document.title = `${name} · ${phase} · tailrace`;
  show("name", name);
  show("phase", phase);
  byId("phase").className = pill(phase).className;
  show("position", position ? `${position.file}:${position.pos}` : "no position");
  byId("position").title = position?.gtids ?? "";
  show("troubles", ...Object.entries({ frozen, stale }).filter(([, tables]) => tables.length)
    .map(([state, tables]) => html("span", pill(state).className, `${count(tables.length)} ${state}`)));
  show("error", lastError ?? notShown ?? "");
  byId("error").hidden = !(lastError ?? notShown);
  show("repairs", ...repairs.map(({ table, cause, remedy }) =>
    html("div", "", html("b", "", table), ` is stale, because ${cause}. ${remedy}.`)));
  byId("repairs").hidden = !repairs.length;
}

function showTiles({ lagMs, live, records }) {
  const tile = (label, text, tone = "") => html("div", "", html("dt", "", label), html("dd", tone, text));
  show("tiles",
    tile("Lag", lagMs === null ? "unknown" : lagMs ? duration(lagMs) : "caught up"),
    tile("Events a second", count(live?.eventsPerSecond ?? 0)),
    tile("Written", count(records.written)),
    tile("Dirty", count(records.dirty), records.dirty ? "warn" : ""),
    tile("Held", count(records.held), records.held ? "cold" : ""),
    tile("Retries", count(live?.retries ?? 0)));
}

function showVerdicts({ bottleneck, retention, live, snapshot }) {
  show("bottleneck", bottleneck.text);
  show("waits", ...(!live ? [] : [
    ...meter("Reader waits", live.readerWaitPercent, "warn"),
    ...meter("Writer waits", live.writerWaitPercent, "busy"),
    ...meter("Queue", live.queuePercent, "cold")]));
  const left = retention.seconds ? (100 * retention.leftSeconds) / retention.seconds : 0;
  const isCopied = snapshot.tablesDone >= snapshot.tables;
  show("retention", retention.text);
  show("binlog",
    ...(retention.leftSeconds === null ? [] : meter("Retention", left, left < 25 ? "bad" : "good")),
    ...(!snapshot.tables ? [] : meter("Snapshot",
      isCopied ? 100 : percentDone(snapshot.rows, snapshot.rowsEstimated) ?? (100 * snapshot.tablesDone) / snapshot.tables,
      isCopied ? "good" : "busy",
      `${count(snapshot.tablesDone)} of ${count(snapshot.tables)} tables` +
        (snapshot.lockMs ? `, locked ${duration(snapshot.lockMs)}` : ""))));
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= value);
}

// A value for each second, newest last. A null leaves a gap.
function showPlot(id, values, label) {
  const { width, height } = byId(id).getBoundingClientRect();
  const left = 48, right = width - 2, top = 8, bottom = height - 20;
  const seconds = Math.max(60, Math.ceil(values.length / 60) * 60), most = roundUp(Math.max(10, ...values));
  const x = (i) => (right - ((values.length - 1 - i) * (right - left)) / seconds).toFixed(1);
  const y = (value) => (bottom - (value / most) * (bottom - top)).toFixed(1);
  const stretches = [[]];
  values.forEach((value, i) => (value === null ? stretches.push([]) : stretches.at(-1).push([x(i), y(value)])));
  const text = (atX, atY, anchor, words) => svg("text", { x: atX, y: atY, "text-anchor": anchor }, words);
  show(id,
    ...[0, most / 2, most].flatMap((value) => [
      svg("path", { class: "rule", d: `M${left},${y(value)}H${right}` }),
      text(left - 8, +y(value) + 4, "end", value ? label(value) : "0")]),
    text(left, height - 3, "start", `${seconds / 60} min ago`),
    text(right, height - 3, "end", "now"),
    ...stretches.filter((points) => points.length).flatMap((points) => [
      svg("path", { class: "area", d: `M${points[0][0]},${bottom}L${points.join("L")}V${bottom}` }),
      svg("path", { class: "curve", d: `M${points.join("L")}h0` })]));
}

function copyCell({ state, rows, rowsEstimated }) {
  const percent = state === "copying" ? percentDone(rows, rowsEstimated) : null;
  if (percent === null) return html("td", "", html("small", "", state ?? ""));
  return html("td", "", html("div", "progress", bar(percent, "busy"), html("small", "", `${percent}%`)));
}

function showTables({ tables, frozen, stale }) {
  const wanted = byId("filter").value.toLowerCase(), marked = { frozen: new Set(frozen), stale: new Set(stale) };
  const marks = (row) => Object.keys(marked).filter((state) => marked[state].has(row.table));
  const interest = (row) => +(row.copy.state === "copying" || row.dirty > 0 || marks(row).length > 0);
  const rows = tables.filter((row) => row.table.toLowerCase().includes(wanted))
    .sort((a, b) => interest(b) - interest(a) || b.read - a.read).slice(0, MOST_TABLES);
  const figure = (number, tone = "") => html("td", `figure ${number ? tone : "nothing"}`, count(number));
  show("table-count", (rows.length < tables.length ? `${rows.length} of ` : "") + count(tables.length));
  show("tables", ...rows.map((row) => html("tr", "",
    html("td", "", row.droppedTables ? `(${count(row.droppedTables)} dropped)` : row.table, ...marks(row).map(pill)), copyCell(row.copy),
    ...[..."rcud"].map((op) => figure(row.operations[op])),
    figure(row.filtered), figure(row.dirty, "warn"), figure(row.held, "cold"))));
}

function showDirty({ recentDirty }) {
  byId("dirty-card").hidden = !recentDirty.length;
  show("dirty", ...recentDirty.map((record) => html("tr", "",
    html("td", "", html("small", "", `${record.time.slice(0, 19).replace("T", " ")} UTC`)),
    html("td", "", record.table), html("td", "code", record.keyText ?? ""), html("td", "", record.stage),
    html("td", "wraps", record.message))));
}

// Tables, and then tasks, come before all that depend on them.
function layOut({ tables, tasks }) {
  const byName = new Map(), heights = [];
  const place = (node, parents) => {
    const column = Math.max(0, ...parents.map((parent) => parent.column + 1));
    heights[column] = (heights[column] ?? 0) + 1;
    byName.set(node.name, { ...node, parents, column, row: heights[column] - 1 });
  };
  for (const table of tables) place({ ...table, detail: table.held ? `${count(table.held)} held` : null }, []);
  for (const task of tasks) place(task, task.after.map((name) => byName.get(name)).filter(Boolean));
  return { nodes: [...byName.values()], columns: heights.length, rows: Math.max(0, ...heights) };
}

function graphOf(pool) {
  const WIDTH = 208, HEIGHT = 46, ACROSS = WIDTH + 56, DOWN = HEIGHT + 12, { nodes, columns, rows } = layOut(pool);
  const cut = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);
  const edge = (from, to) => {
    const start = from.column * ACROSS + WIDTH, end = to.column * ACROSS, bend = end - 28;
    const [fromY, toY] = [from, to].map((node) => node.row * DOWN + HEIGHT / 2);
    return svg("path", { class: "edge", d: `M${start},${fromY}C${bend},${fromY} ${bend},${toY} ${end},${toY}` });
  };
  const box = (node) => {
    const state = node.detail ? `${node.state}, ${node.detail}` : node.state;
    return svg("g", { class: `node ${TONES[node.state]}`, transform: `translate(${node.column * ACROSS} ${node.row * DOWN})` },
      svg("title", {}, `${node.name}: ${state}`), svg("rect", { width: WIDTH, height: HEIGHT, rx: 8 }),
      svg("text", { class: "label", x: 12, y: 20 }, cut(node.name, 24)), svg("text", { x: 12, y: 36 }, cut(state, 34)));
  };
  return svg("svg", { class: "graph", width: Math.max(0, columns * ACROSS - 54), height: Math.max(0, rows * DOWN - 10) },
    svg("g", { transform: "translate(1 1)" },
      ...nodes.flatMap((node) => node.parents.map((parent) => edge(parent, node))), ...nodes.map(box)));
}

function showPools({ pools }) {
  show("pools", ...pools.map((pool) => html("section", "card",
    html("h2", "", `Pool ${pool.id}`, pill(pool.state), ...(pool.paused ? [pill("paused")] : []),
      html("small", "", `since ${pool.since.replace("T", " ").replace("Z", " UTC")}`)),
    html("p", "verdict", pool.reason ?? ""), html("div", "scroll", graphOf(pool)))));
}

let latest = null;

function draw() {
  if (!latest) return;
  const [status, history] = latest;
  for (const part of [showHeading, showTiles, showVerdicts, showPools, showTables, showDirty]) part(status);
  showPlot("throughput", history.eventsPerSecond, brief);
  showPlot("lag", history.lagMs, duration);
}

async function refresh() {
  const ask = async (route) => (await fetch(route, { signal: AbortSignal.timeout(PATIENCE_MS) })).json();
  const answers = await Promise.all([ask("status"), ask("history")]).catch(() => null);
  setTimeout(refresh, REFRESH_MS);
  byId("silence").hidden = answers !== null;
  document.querySelector("main").classList.toggle("silent", !answers);
  latest = answers ?? latest;
  draw();
}

byId("filter").addEventListener("input", draw);
addEventListener("resize", draw);
refresh();
