"use strict";
// Whatever comes from the report goes into the page as a text node, never as markup.

const SYMBOLS = { failed: "✗", missing: "∅", unreachable: "?", progressing: "…", ready: "✓", paused: "‖" };
const STATES = Object.keys(SYMBOLS);
const PAGE = 100;
const CAUSES = 4; // shown at first
const REFRESH_MS = 10000;

const find = (selector) => document.querySelector(selector);
const label = (state) => `${SYMBOLS[state]} ${state}`;
const when = (time) => time.replace("T", " ").replace("Z", " UTC");
const rank = (part) => STATES.indexOf(part.state);
const worstFirst = (a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name, "en", { numeric: true });

let report = JSON.parse(find("#data").textContent);
const NOT_READ = report.notRead;
let limit = PAGE;
let allCauses = false;

// The filters are the URL's fragment, so a reload, a link and Back all keep them.
const filters = () => new URLSearchParams(location.hash.slice(1));
const narrow = matchMedia("(max-width: 700px), (max-height: 500px)");
const plural = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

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
  const button = element("button", { className: part.state, tabIndex: -1, onclick: () => explain(subject, parts()) });
  button.dataset.key = subject;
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
  own.firstChild.tabIndex = 0; // the row's one stop for Tab
  const gap = unchecked(cluster) ? "workloads unchecked" : cluster.workloadsOnly && "workloads only";
  if (gap) {
    own.firstChild.append(element("small", {}, gap));
    own.firstChild.ariaLabel += gap;
  }
  return element("tr", {}, element("th", { scope: "row" }, cluster.name), own, ...cells);
}

const bare = (version) => (version ?? "").toLowerCase().replace(/^v(?=\d)/, "");

// 1.4 means any 1.4.x, and 1.4.3 never means 1.4.30.
const isVersion = (version, word) => `${bare(version)}.`.replace("+", ".").startsWith(`${bare(word).replace("+", ".")}.`);

// Sorts the words of the search. An addon's name chooses that addon, and a number with a dot is a version.
function question() {
  const given = filters();
  const addons = report.clusters.flatMap((cluster) => cluster.addons ?? []);
  const words = (given.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const addon = given.get("addon") || words.find((word) => addons.some(({ name }) => name === word)) || "";
  const numbers = words.filter((word) => /^v?\d+\.\d+(\.\d+)?([-+].*)?$/.test(word));
  const texts = words.filter((word) => word !== addon && !numbers.includes(word));
  return { addon, numbers, texts, version: given.get("version"), cause: given.get("cause"), states: given.getAll("state") };
}

// With one addon chosen, the states and the search are about that addon.
function subjects({ addon, numbers, texts, cause }) {
  const pick = (cluster) => (addon ? cluster.addons?.find(({ name }) => name === addon) : cluster);
  const fits = ({ cluster, part }) => {
    const parts = [part, ...(part.addons ?? [])];
    const gap = unchecked(cluster) ? "workloads unchecked" : "";
    const says = (each) => [each.reason, each.message, /^v?\d/.test(each.version) ? "" : each.version];
    const text = texts.length ? [cluster.name, gap, ...parts.flatMap(says)].join(" ").toLowerCase() : "";
    return (
      texts.every((word) => text.includes(word)) &&
      numbers.every((word) => parts.some((each) => isVersion(each.version, word))) &&
      (!cause || troubles(cluster).some(({ key }) => key === cause))
    );
  };
  return report.clusters.map((cluster) => ({ cluster, part: pick(cluster) })).filter((each) => each.part && fits(each));
}

// What is wrong with a cluster, in words that it shares with others that have the same trouble.
function troubles(cluster) {
  const verbs = { failed: "fails", missing: "is missing", progressing: "is not ready", unreachable: "can't be read" };
  const own = causes(cluster).filter((part) => part.state in verbs);
  return own.map(({ addon, state, reason = "" }) => ({
    key: [addon ?? "", state, addon ? "" : reason].join(":"),
    state,
    reason,
    words: (number) =>
      addon
        ? `${addon} ${verbs[state]} on ${plural(number, "cluster")}`
        : `${plural(number, "cluster")} ${number === 1 ? "is" : "are"} ${state === "unreachable" ? state : "not following git"}`,
  }));
}

function drawCauses(chosen) {
  const distinct = (cluster) => [...new Map(troubles(cluster).map((each) => [each.key, each])).values()];
  const groups = [...Map.groupBy(report.clusters.flatMap(distinct), ({ key }) => key).values()];
  groups.sort((a, b) => rank(a[0]) - rank(b[0]) || b.length - a.length);
  const most = allCauses ? Infinity : narrow.matches ? 2 : CAUSES;
  const buttons = groups.filter(([{ key }], index) => index < most || key === chosen).map((group) => {
    const [{ key, state, words }] = group;
    const reasons = [...Map.groupBy(group, ({ reason }) => reason)].sort((a, b) => b[1].length - a[1].length);
    const why = reasons.slice(0, 3).map(([reason, all]) => (reasons.length > 1 ? `${reason || "other"} on ${all.length}` : reason));
    const onclick = () => change({ cause: key === chosen ? "" : key });
    const button = element("button", { className: state, onclick }, `${SYMBOLS[state]} ${words(group.length)}`);
    button.append(element("small", {}, why.join(", ")));
    button.ariaPressed = key === chosen;
    button.dataset.key = `cause ${key}`;
    return button;
  });
  const showAll = () => {
    allCauses = true;
    draw();
    find("#causes").children[most].focus();
  };
  const rest = groups.length - buttons.length;
  find("#causes").replaceChildren(...buttons, ...(rest ? [element("button", { onclick: showAll }, `and ${rest} more`)] : []));
}

function addonsWorstFirst(clusters) {
  const worst = new Map();
  for (const addon of clusters.flatMap((cluster) => cluster.addons ?? [])) {
    const level = addon.state === "unreachable" ? STATES.indexOf("ready") : rank(addon);
    worst.set(addon.name, Math.min(worst.get(addon.name) ?? STATES.indexOf("ready"), level));
  }
  return [...worst.keys()].sort((a, b) => worst.get(a) - worst.get(b) || a.localeCompare(b));
}

// Each control counts what the other filters leave.
function drawStates(subjects, chosen) {
  for (const button of find("#states").children) {
    const number = subjects.filter(({ part }) => part.state === button.value).length;
    button.textContent = `${SYMBOLS[button.value]} ${number} ${button.value}`;
    button.hidden = !number && !chosen.includes(button.value);
    button.ariaPressed = chosen.includes(button.value);
  }
}

// Options are replaced only if they differ, since that closes an open list.
function offer(select, options, value) {
  if (value && !options.some(([, each]) => each === value)) options.push([`${value} (0)`, value]);
  if (select.dataset.offers !== JSON.stringify(options)) select.replaceChildren(...options.map((each) => new Option(...each)));
  select.dataset.offers = JSON.stringify(options);
  select.value = value;
}

function drawChoices({ addon, version }, subjects) {
  const names = addonsWorstFirst(report.clusters).sort();
  offer(find("#addon"), [["All addons", ""], ...names.map((name) => [name, name])], addon);
  const versions = [...Map.groupBy(subjects.filter(({ part }) => part.version), ({ part }) => part.version)];
  versions.sort(([a], [b]) => b.localeCompare(a, "en", { numeric: true }));
  offer(find("#version"), [["All versions", ""], ...versions.map(([each, all]) => [`${each} (${all.length})`, each])], version ?? "");
  find("#version").hidden = !addon && !version;
  find("#clear").hidden = !filters().size;
  if (find("#search").value !== (filters().get("q") ?? "")) find("#search").value = filters().get("q") ?? "";
}

// Drawing replaces the elements, so the focus goes to the one that stands for the same thing.
function keepingFocus(action) {
  const key = document.activeElement.dataset?.key;
  action();
  if (key) focusOn(key);
}

function focusOn(key) {
  [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key)?.focus({ preventScroll: true });
}

function draw() {
  const asked = question();
  const inState = ({ part }) => !asked.states.length || asked.states.includes(part.state);
  const inVersion = ({ part }) => !asked.version || part.version === asked.version;
  const all = subjects(asked);
  const matching = all
    .filter((subject) => inState(subject) && inVersion(subject))
    .sort((a, b) => rank(a.part) - rank(b.part) || worstFirst(a.cluster, b.cluster))
    .map(({ cluster }) => cluster);
  const columns = asked.addon ? [asked.addon] : addonsWorstFirst(matching);
  const headings = ["Cluster", "State", ...columns].map((name) => element("th", { scope: "col" }, name));
  keepingFocus(() => {
    drawCauses(asked.cause);
    drawStates(all.filter(inVersion), asked.states);
    drawChoices(asked, all.filter(inState));
    find("main thead").replaceChildren(element("tr", {}, ...headings));
    find("main tbody").replaceChildren(...matching.slice(0, limit).map((cluster) => row(cluster, columns)));
  });
  const unread = asked.version || asked.numbers.length ? report.clusters.filter(({ state }) => state === "unreachable") : [];
  const doubt = unread.length ? ` ${plural(unread.length, "unreachable cluster")} may match too.` : "";
  find("#shown").textContent = `Showing ${Math.min(limit, matching.length)} of ${plural(matching.length, "cluster")}.${doubt}`;
  find("#more").hidden = matching.length <= limit;
}

function listing(caption, rows) {
  const line = ([first, ...rest], state = "") =>
    element("tr", { className: state }, element("th", { scope: "row" }, first), ...rest.map((text) => element("td", {}, text)));
  const table = element("table", {}, element("caption", {}, caption), ...rows.map((each) => line(...each)));
  return rows.length ? [table] : [];
}

function age(time) {
  const minutes = Math.max(0, Math.round((Date.parse(report.time) - Date.parse(time)) / 60000));
  if (minutes < 120) return plural(minutes, "minute");
  return minutes < 48 * 60 ? plural(Math.round(minutes / 60), "hour") : plural(Math.round(minutes / 1440), "day");
}

function rollout({ headline, state, changed, waves = [], notes = [], queue = [] }, open, index) {
  const row = ({ name, clusters, content, doing = "", state = "ready" }) => [[name, clusters, content, doing], state];
  const summary = element("summary", { className: state }, `${SYMBOLS[state]} ${headline}`);
  if (changed) summary.append(element("small", { title: when(changed) }, `its state is ${age(changed)} old`));
  summary.dataset.key = `rollout ${index}`;
  return element(
    "details",
    { open },
    summary,
    ...listing("Waves", waves.map(row)),
    ...notes.map((note) => element("p", {}, note)),
    ...listing("Queue", queue.map((cells) => [cells])),
  );
}

function load() {
  find("#time").textContent = `as of ${when(report.time)}`;
  const before = [...find("#rollouts").children];
  const active = report.progress?.findIndex(({ state }) => state !== "ready");
  const isOpen = (index) => before[index]?.open ?? (index === active && !narrow.matches);
  keepingFocus(() =>
    find("#rollouts").replaceChildren(
      ...(report.progress?.map((each, index) => rollout(each, isOpen(index), index)) ??
        (report.rollouts ?? []).map((line) => element("p", {}, line))),
    ),
  );
  draw();
}

// Typing goes on in one entry of the history. Any other change makes one of its own.
function change(changes, typing = false) {
  const next = filters();
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    for (const each of [value].flat().filter(Boolean)) next.append(name, each);
  }
  history[typing && history.state?.typing ? "replaceState" : "pushState"]({ typing }, "", `#${next}`);
  refilter();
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

// The arrow keys go to the next cell that has anything in it.
function moveFocus(event) {
  const [down, right] = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key] ?? [];
  const from = event.target.closest("td");
  if (down === undefined || !from || event.altKey || event.metaKey) return;
  event.preventDefault();
  const rows = find("main tbody").rows;
  let [y, x] = [from.parentElement.sectionRowIndex, from.cellIndex];
  while (rows[(y += down)]?.cells[(x += right)]) {
    const button = rows[y].cells[x].querySelector("button");
    if (button) return button.focus();
  }
}

for (const state of STATES) {
  const toggle = () => {
    const chosen = filters().getAll("state");
    change({ state: chosen.includes(state) ? chosen.filter((each) => each !== state) : [...chosen, state] });
  };
  find("#states").append(element("button", { className: state, value: state, onclick: toggle }));
}
find("#search").oninput = ({ target }) => change({ q: target.value }, true);
find("#addon").onchange = ({ target }) => {
  const words = find("#search").value.split(/\s+/).filter((word) => word.toLowerCase() !== question().addon);
  change({ addon: target.value, version: "", q: words.join(" ") });
};
find("#version").onchange = ({ target }) => change({ addon: question().addon, version: target.value });
find("#clear").onclick = () => {
  change(Object.fromEntries([...filters().keys()].map((name) => [name, ""])));
  find("#search").focus();
};
find("#more").onclick = () => {
  const first = limit;
  limit += 5 * PAGE;
  draw();
  find("main tbody").rows[first].querySelector("button").focus();
};
find("main tbody").onkeydown = moveFocus;
find("dialog").onclose = () => focusOn(find("#subject").textContent); // a refresh may have replaced its cell
onpopstate = refilter;
if (report.live) setInterval(refresh, REFRESH_MS);
load();
