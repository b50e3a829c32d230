// Names and messages enter the page only as text nodes.
const $ = (id) => document.getElementById(id);
const pageSize = 100;
const urgency = ["quarantined", "dirty", "awaiting_refresh", "in_doubt", "copying", "pending", "live", "detached"];
let tables = [];
let page = 0;

function element(tag, className, ...children) {
  const e = Object.assign(document.createElement(tag), { className });
  e.append(...children);
  return e;
}

const badge = (text, kind = text) => element("span", `badge ${kind}`, text);
const count = (n) => Math.round(n).toLocaleString("en");

function scaled(value, units) {
  const [size, name] = units.find(([size]) => value >= size) ?? units.at(-1);
  return `${Number((value / size).toFixed(1))} ${name}`;
}
const seconds = (s) => scaled(s, [[86400, "days"], [3600, "h"], [60, "min"], [1, "s"], [0.001, "ms"]]);
const bytes = (b) => scaled(b, [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [1024, "KiB"], [1, "B"]]);

function faultCard(title, fault) {
  const card = element("article", "", element("h2", "", `${title}: ${fault.code}`), element("p", "main", fault.message));
  if (fault.position) card.append(element("p", "", `At fault: the transaction after ${fault.position}`));
  card.append(element("p", "", `Remedy: ${fault.remedy}`));
  if (fault.fix) card.append(element("p", "", `On the ${fault.fix.server}: `, element("code", "", fault.fix.sql ?? fault.fix.setting)));
  return card;
}

// Points are [milliseconds, value]. The scale reaches at least to floor, so that noise looks small.
function chart(id, points, floor, format) {
  $(id).textContent = points.length ? format(points.at(-1)[1]) : "";
  const top = Math.max(floor, ...points.map((p) => p[1]));
  const start = points[0]?.[0] ?? 0;
  const span = Math.max(1000, (points.at(-1)?.[0] ?? 0) - start);
  const [svg, line] = ["svg", "polyline"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  line.setAttribute("points", points.map(([t, v]) => `${(100 * (t - start)) / span},${98 - (96 * v) / top}`).join(" "));
  svg.append(line);
  $(`${id}-chart`).replaceChildren(element("div", "scale", format(top)), svg,
    element("div", "scale", element("span", "", `${seconds(span / 1000)} ago`), element("span", "", "now")));
}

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
  document.title = `${s.name}: ${s.state} · replicatord`;
  Object.assign($("state"), { textContent: s.state, className: `badge ${s.state}` });
  const binlog = [[s.binlog_behind_bytes, "to apply"], [s.binlog_headroom_bytes, "of headroom"]].filter(([n]) => n !== null);
  for (const [id, text] of Object.entries({
    name: s.name, source: s.source, target: s.target, position: s.position && `At ${s.position}`, verified: verification(s), reading: reading(s),
    binlog: binlog.length ? `Binlog: ${binlog.map(([n, what]) => `${bytes(n)} ${what}`).join(", ")}` : "",
  })) {
    if ($(id).textContent !== text) $(id).textContent = text; // else a selection would be lost
  }
  const instance = (mark, name) => element("li", "", mark, ` ${name}`, name === s.instance ? " (this one)" : "");
  $("instances").replaceChildren(
    instance(s.leader ? badge("leader") : badge("no leader", "unready"), s.leader),
    ...s.standbys.map((i) => instance(i.error ? badge("not ready", "unready") : badge("standby"), i.name)));
  const faults = [["Pipeline", s.error], ...s.standbys.filter((i) => i.error?.code !== s.error?.code).map((i) => [i.name, i.error])].filter(([, f]) => f);
  if ($("errors").dataset.shown !== JSON.stringify(faults)) {
    $("errors").dataset.shown = JSON.stringify(faults);
    $("errors").replaceChildren(...faults.map(([title, f]) => faultCard(title, f)));
  }
  const pipelines = Object.entries(s.pipelines);
  $("pipelines").hidden = pipelines.length < 2;
  $("pipelines").replaceChildren(...pipelines.map(([name, state]) =>
    Object.assign(element("a", `badge ${state}`, `${name}: ${state}`), { href: `?${new URLSearchParams({ pipeline: name })}` })));
  showCharts(s.history ?? []);
  tables = s.tables.sort((a, b) => urgency.indexOf(a.state) - urgency.indexOf(b.state));
  $("counts").textContent = Object.entries(Object.groupBy(tables, (t) => t.state)).map(([state, list]) => `${count(list.length)} ${state}`).join(", ");
  showTables();
}

async function poll() {
  try {
    // The address may hold the user and password, which fetch refuses.
    const response = await fetch(new URL(`status.json${location.search}`, location.origin + location.pathname), { signal: AbortSignal.timeout(10000) });
    show(await response.json());
    $("stale").hidden = true;
  } catch {
    $("stale").hidden = false;
  }
  setTimeout(poll, 1000 + tables.length / 2);
}

function turn(to) {
  page = to;
  showTables();
}
$("filter").addEventListener("input", () => turn(0));
$("previous").addEventListener("click", () => turn(page - 1));
$("next").addEventListener("click", () => turn(page + 1));
poll();
