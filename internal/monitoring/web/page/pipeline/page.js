import { $, badge, bytes, chart, count, element, poll, seconds, showFaults, showState, showTexts } from "./parts.js";

const pageSize = 100;
const urgency = ["quarantined", "dirty", "awaiting_refresh", "in_doubt", "copying", "pending", "live", "detached"];
let tables = [];
let page = 0;

function showCharts(history) {
  chart("lag", history.map((p) => [p.time, p.lag]), 1, seconds);
  chart("rate", history.slice(1).map((p, i) => {
    const last = history[i];
    return [p.time, (1000 * (Math.max(0, p.changed - last.changed) + Math.max(0, p.copied - last.copied))) / (p.time - last.time)];
  }), 10, count);
}

function tableRow(t) {
  const share = t.rows_estimated ? t.rows_copied / t.rows_estimated : 1;
  const copy = ["pending", "copying"].includes(t.state) ? [Object.assign(element("progress", ""), { value: share }), `${Math.floor(100 * share)}%`] : [];
  const notes = [
    t.error && `${t.error.code}: ${t.error.message}; ${t.error.remedy}`,
    t.doubt && `${t.doubt.reason}: ${t.doubt.why}`,
    t.changes_only && "holds only the changes since the start",
    t.indexes_pending && `indexes to build: ${t.indexes_pending}`,
    t.recopies && `recopies: ${t.recopies}`,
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

function show(s) {
  showState(s.name, s.state);
  const binlog = [[s.binlog_behind_bytes, "to apply"], [s.binlog_headroom_bytes, "of headroom"]].filter(([n]) => n !== null);
  showTexts({
    name: s.name, source: s.source, target: s.target, position: s.position && `At ${s.position}`, verified: verification(s), reading: reading(s),
    binlog: binlog.length ? `Binlog: ${binlog.map(([n, what]) => `${bytes(n)} ${what}`).join(", ")}` : "",
  });
  const instance = (mark, name) => element("li", "", mark, ` ${name}`, name === s.instance ? " (this one)" : "");
  $("instances").replaceChildren(
    instance(s.leader ? badge("leader") : badge("no leader", "unready"), s.leader),
    ...s.standbys.map((i) => instance(i.error ? badge("not ready", "unready") : badge("standby"), i.name)));
  const faults = [["Pipeline", s.error], ...s.standbys.filter((i) => i.error?.code !== s.error?.code).map((i) => [i.name, i.error])].filter(([, f]) => f);
  showFaults(faults);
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
