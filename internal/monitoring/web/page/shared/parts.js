// What the pages share. Names and messages enter a page only as text nodes.
export const $ = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const e = Object.assign(document.createElement(tag), { className });
  e.append(...children);
  return e;
}

export const badge = (text, kind = text) => element("span", `badge ${kind}`, text);
export const count = (n) => Math.round(n).toLocaleString("en");

function scaled(value, units) {
  const [size, name] = units.find(([size]) => value >= size) ?? units.at(-1);
  return `${Number((value / size).toFixed(1))} ${name}`;
}
export const seconds = (s) => scaled(s, [[86400, "days"], [3600, "h"], [60, "min"], [1, "s"], [0.001, "ms"]]);
export const bytes = (b) => scaled(b, [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [1024, "KiB"], [1, "B"]]);

function faultCard(title, fault) {
  const card = element("article", "", element("h2", "", `${title}: ${fault.code}`), element("p", "main", fault.message));
  if (fault.position) card.append(element("p", "", `At fault: the transaction after ${fault.position}`));
  card.append(element("p", "", `Remedy: ${fault.remedy}`));
  if (fault.fix) card.append(element("p", "", `On the ${fault.fix.server}: `, element("code", "", fault.fix.sql ?? fault.fix.setting)));
  return card;
}

// Points are [milliseconds, value]. The scale reaches at least to floor, so that noise looks small.
export function chart(id, points, floor, format) {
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

export function showState(name, state) {
  document.title = `${name}: ${state} · replicatord`;
  Object.assign($("state"), { textContent: state, className: `badge ${state}` });
}

// It takes a text for each id, and leaves an unchanged one alone, so that a selection in it is not lost.
export function showTexts(texts) {
  for (const [id, text] of Object.entries(texts)) {
    if ($(id).textContent !== text) $(id).textContent = text;
  }
}

// Faults are [title, fault].
export function showFaults(faults) {
  if ($("errors").dataset.shown !== JSON.stringify(faults)) {
    $("errors").dataset.shown = JSON.stringify(faults);
    $("errors").replaceChildren(...faults.map(([title, f]) => faultCard(title, f)));
  }
}

// It gives each status to show, and then waits for as many milliseconds as pause returns.
export async function poll(show, pause) {
  try {
    // The address may hold the user and password, which fetch refuses.
    const response = await fetch(new URL(`status.json${location.search}`, location.origin + location.pathname), { signal: AbortSignal.timeout(10000) });
    show(await response.json());
    $("stale").hidden = true;
  } catch {
    $("stale").hidden = false;
  }
  setTimeout(poll, pause(), show, pause);
}
