"use strict";

const INTERVAL_MS = 2000;
const TONES = { streaming: "good", snapshot: "busy", retrying: "warn", failed: "bad" };
const byId = (id) => document.getElementById(id);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// Children are nodes or strings, so a name is never markup.
function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function figure(value, unit = "") {
  return element("td", value ? "figure" : "figure nothing", value == null ? "–" : value.toLocaleString("en") + unit);
}

function row(job) {
  const link = Object.assign(element("a", "", job.name), { href: `jobs/${encodeURIComponent(job.name)}/` });
  const troubles = Object.entries({ frozen: "cold", stale: "warn" }).filter(([state]) => job[state].length)
    .map(([state, tone]) => element("span", `pill ${tone}`, state));
  return element("tr", "",
    element("td", "", link),
    element("td", "", element("span", `pill ${TONES[job.phase] ?? ""}`, job.phase), ...troubles),
    figure(job.lagMs, " ms"), figure(job.live?.eventsPerSecond),
    figure(job.records.written), figure(job.records.dirty), figure(job.records.held),
    element("td", "wraps bad", job.lastError ?? ""));
}

function draw(worker) {
  document.title = `${worker.group} · tailrace`;
  byId("name").textContent = worker.group;
  byId("position").textContent = `${worker.worker}, one of ${plural(worker.workers, "worker")}`;
  byId("share").textContent = worker.jobs.length ? plural(worker.jobs.length, "job") : "Standing by";
  byId("pools").replaceChildren(...[...worker.badFiles, ...worker.differences].map((text) => element("p", "alarm", text)));
  byId("jobs").replaceChildren(...worker.jobs.map(row));
}

async function refresh() {
  const worker = await fetch("jobs", { signal: AbortSignal.timeout(5 * INTERVAL_MS) })
    .then((reply) => reply.json()).catch(() => null);
  byId("silence").hidden = worker !== null;
  document.querySelector("main").classList.toggle("silent", worker === null);
  if (worker) draw(worker);
  setTimeout(refresh, INTERVAL_MS);
}

refresh();
