// Drawing that the pages share. Text reaches a page only through `append`, never as markup.

const LABELS = ["gunshot", "scream", "shout", "glass", "speech", "stamp", "chair", "beep", "other"];
const MOST_EVERYDAY_MARKERS = 150; // more would bury the threats, so they become dots
const MISSING = -32768;
const MARGIN = { left: 40, right: 14, top: 14, bottom: 22 };
const TIME_STEPS_S = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800,
  21600, 43200, ...[1, 2, 7, 14, 28, 91].map((days) => days * 86400)];

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
// Drawings grow with the page's type, so that a wall screen gets the same picture, larger.
const magnified = () => (document.body.classList.contains("paper") ? 1 : parseFloat(getComputedStyle(document.documentElement).fontSize) / 15);
const widthOf = (host) => Math.max(240, host.clientWidth / magnified()); // a hidden frame has none
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const signed = (value, digits = 0) => String(+value.toFixed(digits)).replace("-", "−");
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const path = (points) => "M" + points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L");

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const shape = (name, x = 0, y = 0) => svg("use", { href: `#${name}`, class: name, x, y });
const icon = (...parts) => svg("svg", { class: "icon", viewBox: "-13 -13 26 26" }, parts);
const caption = (x, y, text, kind = "") => svg("text", { x, y, class: kind }, text);

function canvas(host, width, height) {
  const root = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": host.dataset.name });
  host.replaceChildren(root);
  return root;
}

function multiples(low, high, step) {
  const first = Math.ceil(low / step - 1e-9), count = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length: count }, (_, index) => (first + index) * step);
}

// Round values between two ends, as [value, text], no more of them than about `most`.
function ticks([low, high], most, unit = "") {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].find((times) => times * power >= (high - low) / most) * power;
  return multiples(low, high, step).map((value) => [value, signed(value, 2) + unit]);
}

// `offsets` holds [from when, what to add for local time]. A recording has none: it counts from 0.
function timeline(offsets) {
  const shift = (at) => (offsets.findLast(([from]) => from <= at) ?? offsets[0] ?? [0, 0])[1];
  const day = (at) => new Date((at + shift(at)) * 1000).toUTCString().slice(5, 11).replace(/^0/, "");
  function text(at, digits = 0, brief = false) {
    const stamp = new Date(Math.round((at + shift(at)) * 1000)).toISOString();
    const rest = stamp.slice(14, digits ? 20 + digits : 19);
    if (!offsets.length) return at >= 3600 ? `${Math.floor(at / 3600)}:${rest}` : rest.replace(/^0/, "");
    if (!brief) return `${stamp.slice(11, 13)}:${rest}`;
    return stamp.slice(11, 16) === "00:00" ? day(at) : stamp.slice(11, 16);
  }
  function marks([from, to], width) {
    const step = TIME_STEPS_S.find((s) => (to - from) / s <= width / 85) ?? TIME_STEPS_S.at(-1);
    return multiples(from + shift(from), to + shift(from), step)
      .map((local) => local - shift(step > 3600 ? local - shift(from) : from))
      .filter((at) => from <= at && at <= to)
      .map((at) => [at, text(at, step < 1 ? 1 : 0, step >= 60)]);
  }
  return { day, text, marks, shift };
}

function chart(host, { width = widthOf(host), height, x, y, xTicks, yTicks = ticks(y, height / 35) }) {
  const root = canvas(host, width, height);
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const X = (value) => left + ((value - x[0]) / (x[1] - x[0])) * (right - left);
  const Y = (value) => bottom - ((clamp(value, ...y) - y[0]) / (y[1] - y[0])) * (bottom - top);
  const add = (...nodes) => fill(root, {}, nodes);
  const rule = (kind, from, to) => add(svg("path", { class: kind, d: path([from, to]) }));
  for (const [value, text] of yTicks) {
    rule("grid", [left, Y(value)], [right, Y(value)]);
    add(caption(left - 6, Y(value) + 4, text, "end"));
  }
  for (const [value, text] of xTicks) {
    rule("grid", [X(value), top], [X(value), bottom + 4]);
    add(caption(Math.min(X(value), width - 3.4 * text.length), height - 5, text, "middle"));
  }
  rule("axis", [left, bottom], [right, bottom]);
  return {
    X, Y, add, x, left, right, top, bottom,
    band(kind, from, to) {
      if (to < x[0] || from > x[1]) return;
      const [start, end] = [from, to].map((value) => X(clamp(value, ...x)));
      add(svg("rect", { class: kind, x: start, y: top, width: Math.max(2, end - start), height: bottom - top }));
    },
  };
}

function unpack(series) {
  const bytes = Uint8Array.from(atob(series.tenths_db), (letter) => letter.charCodeAt(0));
  return { ...series, values: new Int16Array(bytes.buffer) };
}

// The series within `span` as unbroken runs of [time, dB], keeping the peak of each pixel's worth.
function steps({ start_s, step_s, values }, [from, to], pixels, addDb = 0) {
  const first = Math.max(0, Math.floor((from - start_s) / step_s));
  const last = Math.min(values.length, Math.ceil((to - start_s) / step_s));
  const stride = Math.ceil((to - from) / step_s / pixels), runs = [[]];
  for (let index = first; index < last; index += stride) {
    const end = Math.min(last, index + stride);
    const peak = values.subarray(index, end).reduce((a, b) => Math.max(a, b));
    if (peak === MISSING) runs.push([]);
    else for (const edge of [index, end]) runs.at(-1).push([clamp(start_s + edge * step_s, from, to), peak / 10 + addDb]);
  }
  return runs.filter((run) => run.length);
}

// Whole multiples of `round` that take in every point of the runs.
function extent(runs, round, headroom = 0) {
  const values = runs.flat().map(([, value]) => value);
  if (!values.length) return [0, 2 * round];
  const [low, high] = [Math.min(...values) - 1, Math.max(...values) + 1];
  return [Math.floor(low / round) * round, Math.ceil((high + headroom * (high - low)) / round) * round];
}

function plotRuns(plot, kind, runs, filled = false) {
  const outline = (run) => (filled ? [[run[0][0], -Infinity], ...run, [run.at(-1)[0], -Infinity]] : run);
  const d = runs.map((run) => path(outline(run).map(([x, y]) => [plot.X(x), plot.Y(y)]))).join("");
  plot.add(svg("path", { class: kind, d }));
}

const severity = (event) => (event.alarm ? 100 : 0) - LABELS.indexOf(event.label);
const isEveryday = (event) => !event.alarm && LABELS.indexOf(event.label) >= LABELS.indexOf("speech");
const isCrowded = (events) => events.filter(isEveryday).length > MOST_EVERYDAY_MARKERS;
const dots = (points) => svg("path", { class: "dots", d: [...new Set(points.map(([x, y]) => `M${Math.round(x)} ${Math.round(y)}h0`))].join("") });

// Like events that would hide each other become one cluster, which the first of them stands for.
function clustered(events, place) {
  const CELL = 26, cells = new Map(), clusters = [], crowded = isCrowded(events);
  for (const event of events) {
    if (crowded && isEveryday(event)) {
      clusters.push({ event, point: place(event), dot: true });
      continue;
    }
    const point = place(event), [column, row] = point.map((pixel) => Math.round(pixel / CELL));
    const key = (right, down) => `${column + right} ${row + down} ${severity(event)}`;
    const near = [-1, 0, 1].flatMap((right) => [-1, 0, 1].flatMap((down) => cells.get(key(right, down)) ?? []))
      .find((other) => Math.hypot(other.point[0] - point[0], other.point[1] - point[1]) < (event.alarm ? 24 : 8));
    if (near) near.count++;
    else {
      clusters.push({ event, point, count: 1 });
      cells.set(key(0, 0), [...(cells.get(key(0, 0)) ?? []), clusters.at(-1)]);
    }
  }
  return clusters.sort((a, b) => severity(a.event) - severity(b.event));
}

// The gravest are on top, and no ring covers a shape. `remark` gives a sign to write above one.
function markers(clusters, remark = () => "") {
  const marker = ({ event, point: [x, y], count }) => {
    const above = [event.threat && count > 1 && `×${count}`, remark(event)].filter(Boolean).join(" ");
    return svg("g", { class: "marker", "data-at": event.at_s }, svg("title", {}, `${event.when} ${event.label}, ${event.where}`),
      shape(event.label, x, y), above && caption(x, y < 24 ? y + 25 : y - 15, above, "name middle count"));
  };
  const rings = clusters.filter(({ event }) => event.alarm).map(({ event, point }) => fill(shape("alarm", ...point), { "data-at": event.at_s }, []));
  const [others, alarms] = [false, true].map((alarm) => clusters.filter(({ event, dot }) => !dot && Boolean(event.alarm) === alarm).map(marker));
  return [dots(clusters.filter(({ dot }) => dot).map(({ point }) => point)), ...others, ...rings, ...alarms];
}

// The level and its threshold, with each event above the level that it reached.
function levelChart(host, { levels, threshold, events, full_scale_db_spl }, span, clock, height) {
  const runsOf = (series) => steps(series, span, widthOf(host), full_scale_db_spl ?? 0);
  const heard = levels.map(runsOf), needed = runsOf(threshold);
  const y = extent([...heard.flat(), ...needed], 10, 0.12);
  const yTicks = heard.flat().length ? undefined : []; // with no levels, a scale would mean nothing
  const plot = chart(host, { height, x: span, y, yTicks, xTicks: clock.marks(span, widthOf(host)) });
  heard.forEach((runs, index) => plotRuns(plot, levels[index].step_s < 30 ? "level" : "level coarse", runs, true));
  plotRuns(plot, "threshold", needed);
  plot.add(markers(clustered(events.filter(({ at_s }) => span[0] <= at_s && at_s <= span[1]), (event) =>
    [plot.X(event.at_s), Math.max(plot.top, plot.Y(event.level_dbfs + (full_scale_db_spl ?? 0)) - 18)])));
  return plot;
}

function legend(host, events, extras = []) {
  const present = new Set(events.map((event) => event.label));
  const entries = [
    ...LABELS.filter((label) => present.has(label)).map((label) => [shape(label), label]),
    ...(isCrowded(events) ? [[dots([[-4, 2], [0, -3], [4, 2]]), "many everyday sounds"]] : []),
    ...(events.some((event) => event.alarm) ? [[shape("alarm"), "alarm"]] : []), ...extras];
  host.replaceChildren(...entries.map(([mark, text]) => html("li", {}, icon(mark), text)));
}

// `extra` gives what a row has besides its words.
function eventTable(host, events, empty, extra = () => []) {
  const row = (event) => html("tr", { class: event.alarm ? "alarmed" : "", "data-at": event.at_s },
    html("td", { class: "when" }, event.when),
    html("td", { class: "sound" }, icon(event.alarm && shape("alarm"), shape(event.label)),
      html("b", {}, capital(event.label)), event.score > 0.99 ? " >99%" : ` ${Math.round(100 * event.score)}%`),
    html("td", {}, event.where),
    html("td", {}, html("b", {}, event.call), " ", event.why, extra(event), event.notes && html("small", { class: "notes" }, event.notes)));
  const head = html("tr", {}, ["Time", "Sound", "Where", "Alarm, or why not"].map((text) => html("th", {}, text)));
  host.replaceChildren(events.length
    ? html("table", { class: "events" }, html("thead", {}, head), html("tbody", {}, events.map(row)))
    : html("p", { class: "empty" }, empty));
}

