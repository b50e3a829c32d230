import { $, badge, bytes, chart, count, element, poll, seconds, showFaults, showState, showTexts } from "./parts.js";

const urgency = ["purged", "threatened", "safe"];
const chartedMilliseconds = 10 * 60 * 1000;
// A relay keeps no history, so the charts begin when the page is opened.
let history = [];

const moment = (time) => new Date(time).toLocaleString();
const cell = (content) => element("td", "", content);
const number = (text) => element("td", "number", text);

// It leaves unchanged rows alone, so that a selection in them is not lost.
function showRows(id, items, cells) {
  items.forEach((item, i) => {
    const [row, shown] = [element("tr", "", ...cells(item)), $(id).children[i]];
    if (!shown) $(id).append(row);
    else if (!shown.isEqualNode(row)) shown.replaceWith(row);
  });
  while ($(id).children.length > items.length) $(id).lastChild.remove();
}

function readerCells(r) {
  const figures = r.risk === "purged" ? ["", "", ""] : [bytes(r.behind_bytes), seconds(r.headroom_seconds), bytes(r.headroom_bytes)];
  return [cell(r.name), cell(badge(r.risk)), cell(`${r.file}:${r.offset}`), ...figures.map(number), cell(moment(r.seen))];
}

function generationCells(g) {
  const files = g.files === 1 ? g.first_file : `${g.first_file} to ${g.last_file}`;
  return [number(count(g.number)), cell(g.server), cell(g.version), cell(files), cell(moment(g.begins)), cell(g.end)];
}

function faults(s) {
  const damaged = (lost) => (s.damage ?? []).filter((d) => d.lost === lost).map((d) => d.file).join(", ");
  return [
    s.error && ["Intake", s.error],
    damaged(false) && ["Disk", { code: "damaged files", message: damaged(false), remedy: "check the disk; the relay fetches them again if the source still has them" }],
    damaged(true) && ["Disk", { code: "lost files", message: damaged(true), remedy: "check the disk; the source no longer has them, so a reader that needs them must use another relay, or be repaired" }],
    s.last_gap && ["Source", {
      code: "gap", message: `The source had purged binlog that the relay lacked. The relay went on at ${moment(s.last_gap)}.`,
      remedy: "a reader whose position is before the gap must use another relay, or be repaired",
    }],
  ].filter(Boolean);
}

function showCharts(s) {
  const time = Date.now();
  history = [...history.filter((p) => time - p.time < chartedMilliseconds), { time, staleness: s.staleness_seconds, received: s.totals.received_bytes }];
  chart("staleness", history.filter((p) => p.staleness !== null).map((p) => [p.time, p.staleness]), 1, seconds);
  chart("rate", history.slice(1).map((p, i) => [p.time, (1000 * Math.max(0, p.received - history[i].received)) / (p.time - history[i].time)]), 1024, bytes);
}

function show(s) {
  const generations = s.generations ?? [];
  const readers = (s.readers ?? []).sort((a, b) => urgency.indexOf(a.risk) - urgency.indexOf(b.risk));
  showState(s.name, s.state);
  showTexts({
    name: s.name,
    source: s.source || "Not connected",
    behind: s.behind_bytes === null ? "" : `${bytes(s.behind_bytes)} to fetch`,
    stored: generations.length ? `Files: ${count(generations.reduce((sum, g) => sum + g.files, 0))}, of ${bytes(s.stored_bytes)}` : "Empty",
    room: s.room_bytes === null ? "" : `Room for ${bytes(s.room_bytes)} more`,
    limits: `Kept for ${seconds(s.retention_seconds)}${s.max_size_bytes ? `, up to ${bytes(s.max_size_bytes)}` : ""}`,
    address: s.address,
    clients: `Connections: ${count(s.connections)}. Reading the binlog: ${count(s.streams)}. Sent: ${bytes(s.totals.sent_bytes)}`,
    counts: Object.entries(Object.groupBy(readers, (r) => r.risk)).map(([risk, list]) => `${count(list.length)} ${risk}`).join(", "),
  });
  showFaults(faults(s));
  showCharts(s);
  showRows("readers", readers, readerCells);
  showRows("generations", generations, generationCells);
}

poll(show, () => 1000);
