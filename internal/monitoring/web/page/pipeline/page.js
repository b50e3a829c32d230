import { $, badge, bytes, chart, count, element, poll, seconds, showFaults, showState, showTexts } from "./parts.js";

const pageSize = 100;
const urgency = ["quarantined", "dirty", "awaiting_refresh", "in_doubt", "repairing", "copying", "pending", "live", "detached"];
let tables = [];
let page = 0;

function showCharts(history) {
  chart("lag", history.map((p) => [p.time, p.lag]), 1, seconds);
  chart("rate", history.slice(1).flatMap((p, i) => {
    const last = history[i];
    return p.anew ? [] : [[p.time, (1000 * (Math.max(0, p.changed - last.changed) + Math.max(0, p.copied - last.copied))) / (p.time - last.time)]];
  }), 10, count);
}

function tableRow(t) {
  const share = t.rows_estimated ? t.rows_copied / t.rows_estimated : 1;
  const done = `${Math.floor(100 * share)}%${t.state === "repairing" ? " compared" : ""}`;
  const copy = ["pending", "copying", "repairing"].includes(t.state) ? [Object.assign(element("progress", ""), { value: share }), done] : [];
  const notes = [
    t.error && `${t.error.code}: ${t.error.message}; ${t.error.remedy}`,
    t.doubt && `${t.doubt.reason}: ${t.doubt.why}`,
    t.changes_only && "holds only the changes since the start",
    t.indexes_pending && `indexes to build: ${t.indexes_pending}`,
    t.recopies && `recopies: ${t.recopies}`,
    t.repairs && `repairs: ${t.repairs}`,
    t.rows_repaired && `rows repaired: ${count(t.rows_repaired)}`,
    t.inactive_columns.length && `inactive columns: ${t.inactive_columns.join(", ")}`,
  ].filter(Boolean).join(" · ");
  return element("tr", "", element("td", "", t.source), element("td", "", t.target), element("td", "", badge(t.state)),
    element("td", "", ...copy), element("td", "number", count(t.rows_copied)), element("td", "", notes));
}

function showTables() {
  const wanted = $("filter").value.trim().toLowerCase();
  const shown = tables.filter((t) => `${t.source} ${t.target} ${t.state}`.toLowerCase().includes(wanted));
  page = Math.max(0, Math.min(page, Math.ceil(shown.length / pageSize) - 1));
  const first = page * pageSize;
  const rows = shown.slice(first, first + pageSize);
  $("tables").replaceChildren(...rows.map(tableRow));
  $("range").textContent = `${count(first + 1)} to ${count(first + rows.length)} of ${count(shown.length)}`;
  $("pages").hidden = shown.length <= pageSize;
  $("previous").disabled = page === 0;
  $("next").disabled = first + pageSize >= shown.length;
}

function verification({ verifying, verified: v }) {
  if (verifying) return `Verifying: ${count(verifying.rows)} of about ${count(verifying.rows_estimated)} rows`;
  if (!v) return "Never verified";
  const left = v.differences - v.repaired;
  const verdict = left ? `${count(left)} rows differ` : v.uncompared ? `${v.uncompared} tables not compared` : `${count(v.rows)} rows equal`;
  return `Verified ${new Date(v.finished).toLocaleString()}: ${verdict}`;
}

function reading({ reading: r }) {
  if (!r) return "";
  return `Reading the ${r.from} ${r.address}${r.without_source && ` alone, since ${r.without_source}`}`;
}

const phases = {
  begun: "It has begun, and may still be undone. Writes may be stopped.",
  undoing: "It is being undone. Writes may be stopped.",
  committed: "It has committed. The new primary is being opened, and the traffic moved.",
  opened: "The new primary takes the writes. Its events are being enabled.",
  releasing: "The new primary takes the writes. The old one has yet to be told.",
};

function fence({ cutover: c, fence_watch: watch }) {
  return [
    `${c.old_primary} was fenced by ${c.fence}.`,
    watch.watched ? "This instance watches the fence." : "This instance does not watch the fence.",
    c.fence_restored && `The fence was lost and put up again, last at ${new Date(c.fence_restored).toLocaleString()}; times in all: ${c.fence_restores}.`,
  ].filter(Boolean).join(" ");
}

function showCutover(s) {
  const c = s.cutover;
  $("cutover").hidden = !c;
  for (const part of document.querySelectorAll(".replication")) part.hidden = s.state === "finished";
  if (!c) return;
  Object.assign($("direction"), { textContent: s.direction, className: `badge ${s.direction}`, hidden: c.phase !== "done" || !c.way_back });
  showTexts(c.phase === "done" ? {
    primary: `${c.new_primary} is the primary`,
    switch: `Switched ${new Date(c.time).toLocaleString()}. Writes were stopped for ${seconds(c.writes_stopped_seconds)}.`,
    fence: fence(s),
    "way-back": c.way_back ? "" : "There is no way back, and nothing is replicated any more.",
  } : { primary: `Switching from ${c.old_primary} to ${c.new_primary}`, switch: phases[c.phase], fence: "", "way-back": "" });
}

function show(s) {
  showState(s.name, s.state);
  showCutover(s);
  const binlog = [[s.binlog_behind_bytes, "to apply"], [s.binlog_headroom_bytes, "of headroom"]].filter(([n]) => n !== null);
  showTexts({
    name: s.name, source: s.source, target: s.target, position: s.position && `At ${s.position}`, verified: verification(s), reading: reading(s),
    binlog: binlog.length ? `Binlog: ${binlog.map(([n, what]) => `${bytes(n)} ${what}`).join(", ")}` : "",
  });
  const instance = (mark, name) => element("li", "", mark, ` ${name}`, name === s.instance ? " (this one)" : "");
  $("instances").replaceChildren(
    instance(s.leader ? badge("leader") : badge("no leader", "unready"), s.leader),
    ...s.standbys.map((i) => instance(i.error ? badge("not ready", "unready") : badge("standby"), i.name)));
  const others = [["Fence not watched", s.fence_watch.error], ...s.standbys.map((i) => [i.name, i.error])].filter(([, f]) => f?.code !== s.error?.code);
  showFaults([["Pipeline", s.error], ["Hook", s.cutover?.hook_error], ...others].filter(([, f]) => f));
  const pipelines = Object.entries(s.pipelines);
  $("pipelines").hidden = pipelines.length < 2;
  $("pipelines").replaceChildren(...pipelines.map(([name, state]) =>
    Object.assign(element("a", `badge ${state}`, `${name}: ${state}`), { href: `?${new URLSearchParams({ pipeline: name })}` })));
  showCharts(s.history ?? []);
  tables = s.tables.sort((a, b) => urgency.indexOf(a.state) - urgency.indexOf(b.state));
  $("counts").textContent = Object.entries(Object.groupBy(tables, (t) => t.state)).map(([state, list]) => `${count(list.length)} ${state}`).join(", ");
  showTables();
}

function turn(to) {
  page = to;
  showTables();
}
$("filter").addEventListener("input", () => turn(0));
$("previous").addEventListener("click", () => turn(page - 1));
$("next").addEventListener("click", () => turn(page + 1));
poll(show, () => 1000 + tables.length / 2);
