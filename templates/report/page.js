"use strict";
// Whatever comes from the report goes into the page as a text node, never as markup.

const SYMBOLS = { unreachable: "?", failed: "✗", missing: "∅", progressing: "…", ready: "✓", paused: "‖" };
const STATES = Object.keys(SYMBOLS);
const PAGE = 100;
const REFRESH_MS = 10000;

const find = (selector) => document.querySelector(selector);
const label = (state) => `${SYMBOLS[state]} ${state}`;
const when = (time) => time.replace("T", " ").replace("Z", " UTC");
const rank = (part) => STATES.indexOf(part.state);
const worstFirst = (a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name, "en", { numeric: true });

let report = JSON.parse(find("#data").textContent);
const NOT_READ = report.notRead;
let limit = PAGE;
const chosen = new Set();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function changes(lastGood) {
  return lastGood.changes ? lastGood.changes.join("\n") || "Nothing" : "The checkout lacks that commit";
}

// A cluster that could not be read at all says so by its state.
const unchecked = (cluster) => cluster.workloadsUnchecked !== NOT_READ && cluster.workloadsUnchecked;

function facts(part) {
  const rows = [
    ["Addon", part.addon], ["State", part.state && label(part.state)], ["Reason", part.reason], ["Message", part.message],
    ["What to do", part.hint], ["Blocks", part.blocks?.join(", ")], ["Version", part.version],
    ["Digest", part.digest], ["Revision", part.revision], ["Checked", part.checked && when(part.checked)],
    ["Last disrupted", part.disrupted && when(part.disrupted)],
    ["Workloads unchecked", part.unchecked],
    ["Last good", part.lastGood?.commit], ["Changed since", part.lastGood && changes(part.lastGood)],
  ];
  const given = rows.filter(([, value]) => value);
  return element("dl", {}, ...given.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}

function explain(subject, parts) {
  find("#subject").textContent = subject;
  find("#details").replaceChildren(...parts.map(facts));
  find("dialog").showModal();
  find("dialog").scrollTop = 0;
}

function described(addon, cluster) {
  const blocks = cluster.addons.filter((other) => other.blockedBy?.includes(addon.name)).map((other) => other.name);
  return { ...addon, addon: addon.name, blocks };
}

// An addon that only waits for another is named under that one.
function causes(cluster) {
  const troubled = (cluster.addons ?? []).filter((addon) => addon.message).sort(worstFirst);
  const own = troubled.filter((addon) => !troubled.some((other) => addon.blockedBy?.includes(other.name)));
  const parts = [...(cluster.problems ?? []), ...own.map((addon) => described(addon, cluster))];
  const note = unchecked(cluster) ? [{ unchecked: cluster.workloadsUnchecked }] : [];
  return [...(parts.length ? parts : [cluster]), ...note];
}

// The addon, and then what it waits for. One that could not be read has only its cluster's reason.
function addonCauses(addon, cluster) {
  if (addon.state !== "ready" && addon.state !== "paused" && !addon.message) return causes(cluster);
  const blockers = cluster.addons.filter((other) => addon.blockedBy?.includes(other.name));
  return [addon, ...blockers].map((each) => described(each, cluster));
}

function cell(part, subject, parts) {
  const button = element("button", { className: part.state, onclick: () => explain(subject, parts()) });
  const quiet = part.state === "ready" && part.version;
  button.append(quiet ? SYMBOLS.ready : part.blockedBy?.length ? "… blocked" : label(part.state));
  if (part.version) button.append(element("small", {}, part.version));
  button.ariaLabel = `${subject}: ${part.state} ${part.version ?? ""}`;
  return element("td", {}, button);
}

function row(cluster, columns) {
  const addons = new Map((cluster.addons ?? []).map((addon) => [addon.name, addon]));
  const cells = columns.map((name) => {
    const addon = addons.get(name);
    if (!addon) return element("td", {});
    const made = cell(addon, `${cluster.name} / ${name}`, () => addonCauses(addon, cluster));
    if (cluster.queued?.includes(name)) {
      made.firstChild.append(element("small", {}, "change queued"));
      made.firstChild.ariaLabel += ", change queued";
    }
    return made;
  });
  const own = cell(cluster, cluster.name, () => causes(cluster));
  const gap = unchecked(cluster) ? "workloads unchecked" : cluster.workloadsOnly && "workloads only";
  if (gap) {
    own.firstChild.append(element("small", {}, gap));
    own.firstChild.ariaLabel += gap;
  }
  return element("tr", {}, element("th", { scope: "row" }, cluster.name), own, ...cells);
}

// With one addon chosen, the states and the search are about that addon.
function subjects(only) {
  const pick = (cluster) => (only ? cluster.addons?.find((addon) => addon.name === only) : cluster);
  return report.clusters.map((cluster) => ({ cluster, part: pick(cluster) })).filter(({ part }) => part);
}

function mentions({ cluster, part }, words) {
  const parts = [part, ...(part.addons ?? [])];
  const gap = unchecked(cluster) ? "workloads unchecked" : "";
  const text = [cluster.name, gap, ...parts.flatMap((each) => [each.version, each.reason, each.message])].join(" ");
  return words.every((word) => text.toLowerCase().includes(word));
}

function addonsWorstFirst(clusters) {
  const worst = new Map();
  for (const addon of clusters.flatMap((cluster) => cluster.addons ?? [])) {
    const level = addon.state === "unreachable" ? STATES.indexOf("ready") : rank(addon);
    worst.set(addon.name, Math.min(worst.get(addon.name) ?? STATES.indexOf("ready"), level));
  }
  return [...worst.keys()].sort((a, b) => worst.get(a) - worst.get(b) || a.localeCompare(b));
}

function drawStates(all) {
  for (const button of find("#states").children) {
    const number = all.filter(({ part }) => part.state === button.value).length;
    button.textContent = `${SYMBOLS[button.value]} ${number} ${button.value}`;
    button.hidden = !number && !chosen.has(button.value);
    button.ariaPressed = chosen.has(button.value);
  }
}

function draw() {
  const only = find("#addon").value;
  const words = find("#search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const all = subjects(only);
  const matching = all
    .filter((subject) => (!chosen.size || chosen.has(subject.part.state)) && (!words.length || mentions(subject, words)))
    .sort((a, b) => rank(a.part) - rank(b.part) || worstFirst(a.cluster, b.cluster))
    .map(({ cluster }) => cluster);
  const columns = only ? [only] : addonsWorstFirst(matching);
  const headings = ["Cluster", "State", ...columns].map((name) => element("th", { scope: "col" }, name));
  drawStates(all);
  find("main thead").replaceChildren(element("tr", {}, ...headings));
  find("main tbody").replaceChildren(...matching.slice(0, limit).map((cluster) => row(cluster, columns)));
  find("#shown").textContent = `Showing ${Math.min(limit, matching.length)} of ${matching.length} clusters.`;
  find("#more").hidden = matching.length <= limit;
}

function listing(caption, rows) {
  const line = ([first, ...rest], state = "") =>
    element("tr", { className: state }, element("th", { scope: "row" }, first), ...rest.map((text) => element("td", {}, text)));
  const table = element("table", {}, element("caption", {}, caption), ...rows.map((each) => line(...each)));
  return rows.length ? [table] : [];
}

function rollout({ headline, state, waves = [], notes = [], queue = [] }, open) {
  const row = ({ name, clusters, content, doing = "", state = "ready" }) => [[name, clusters, content, doing], state];
  return element(
    "details",
    { open },
    element("summary", { className: state }, `${SYMBOLS[state]} ${headline}`),
    ...listing("Waves", waves.map(row)),
    ...notes.map((note) => element("p", {}, note)),
    ...listing("Queue", queue.map((cells) => [cells])),
  );
}

function load() {
  const select = find("#addon");
  const selected = select.value;
  const names = addonsWorstFirst(report.clusters).sort();
  select.replaceChildren(new Option("All addons", ""), ...names.map((name) => new Option(name, name)));
  select.value = names.includes(selected) ? selected : "";
  find("#time").textContent = `as of ${when(report.time)}`;
  const closed = new Set([...find("#rollouts").children].flatMap((each, index) => (each.open ? [] : [index])));
  const first = !find("#rollouts").children.length;
  const isOpen = (each, index) => (first ? each.state !== "ready" : !closed.has(index));
  find("#rollouts").replaceChildren(
    ...(report.progress?.map((each, index) => rollout(each, isOpen(each, index))) ??
      (report.rollouts ?? []).map((line) => element("p", {}, line))),
  );
  draw();
}

function refilter() {
  limit = PAGE;
  draw();
}

async function refresh() {
  try {
    const response = await fetch("status", { signal: AbortSignal.timeout(REFRESH_MS) });
    report = await response.json();
    find("#lost").hidden = true;
    load();
  } catch {
    find("#lost").hidden = false;
  }
}

for (const state of STATES) {
  const toggle = () => {
    if (!chosen.delete(state)) chosen.add(state);
    refilter();
  };
  find("#states").append(element("button", { className: state, value: state, onclick: toggle }));
}
find("#search").oninput = find("#addon").onchange = refilter;
find("#more").onclick = () => {
  limit += 5 * PAGE;
  draw();
};
if (report.live) setInterval(refresh, REFRESH_MS);
load();
