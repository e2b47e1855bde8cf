const LONGEST_REPLAY_S = 60;
const MOST_ROWS = 100;

const { plans, events, duration_s, full_scale_db_spl } = data;
const clock = timeline(data.offsets);
const levels = data.levels.map(unpack), threshold = unpack(data.threshold), peakValley = unpack(data.peak_valley);
const whole = [0, Math.max(duration_s, 0.5)];
const threats = events.filter((event) => event.threat);
const located = Boolean(byId("map"));
const slider = byId("slider");

let span = whole; // the stretch in the replay
let now = whole[1];
let playing = null;
let rows = MOST_ROWS;
let wanted = events; // by the filter
let chosen = null; // the event that was last clicked
let named = null; // the event named above the map
let futureShades = []; // for each chart, a function that dims what is still to come

const dayOf = (at) => (data.offsets.length && clock.day(0) !== clock.day(whole[1] - 1e-3) ? `${clock.day(at)} ` : "");
const onPaper = () => document.body.classList.contains("paper");
const layoutOf = (plan) => (plan.json ??= JSON.stringify({ ...plan, from_s: 0 }));
const planAt = (at) => plans.findLast((plan) => plan.from_s <= at) ?? plans[0];
const inSpan = (those = onPaper() ? events : wanted) => those.filter(({ at_s }) => span[0] <= at_s && at_s <= span[1]);
const timeChart = (host, x, options) => chart(host, { x, xTicks: clock.marks(x, widthOf(host)), ...options });
const showGaps = (plot) => { data.faults.forEach((fault) => plot.band("faulty", ...fault)); data.gaps.forEach((gap) => plot.band("gap", ...gap)); };
const soundOf = (event) => event.card && byId(event.card).querySelector("audio");

// The way from an event to its sound and its own section.
function links(event) {
  const listen = soundOf(event) && html("button", { class: "listen" }, "Listen");
  if (listen) listen.onclick = () => { soundOf(event).currentTime = 0; soundOf(event).play().catch(() => {}); };
  return event.card ? html("span", { class: "links" }, listen, html("a", { href: `#${event.card}` }, "Details")) : [];
}

// Moves the replay to the event at that element. Returns whether there is one.
function choose(target) {
  const at = target.closest("[data-at]")?.dataset.at, event = at && wanted.find(({ at_s }) => at_s === +at);
  if (event) goTo(event.at_s, event);
  return Boolean(event);
}

// A click moves the replay to that moment, or to the event under the pointer.
function seekOnClick(host, plot) {
  host.onclick = ({ clientX, target }) => {
    const x = (clientX - host.getBoundingClientRect().left) / magnified();
    if (!choose(target)) goTo(plot.x[0] + clamp((x - plot.left) / (plot.right - plot.left), 0, 1) * (plot.x[1] - plot.x[0]));
  };
}

function angleChart(host, key, limit) {
  const yTicks = multiples(-limit, limit, 90).map((degrees) => [degrees, `${signed(degrees)}°`]);
  const plot = timeChart(host, span, { height: limit > 90 ? 135 : 105, y: [-limit, limit], yTicks });
  const known = inSpan().filter((event) => event[key] != null);
  const bar = (event) => path([-1, 1].map((side) => [plot.X(event.at_s), plot.Y(event[key] + side * (event.error_deg ?? 0))]));
  if (known.length <= MOST_ROWS) plot.add(svg("path", { class: "axis", d: known.map(bar).join("") }));
  plot.add(markers(clustered(known, (event) => [plot.X(event.at_s), plot.Y(event[key])])));
  return [host, plot];
}

function drawSpan() {
  const level = levelChart(byId("level"), { levels, threshold, events: inSpan(), full_scale_db_spl }, span, clock, 190);
  const angles = located ? [angleChart(byId("azimuth"), "azimuth_deg", 180), angleChart(byId("elevation"), "elevation_deg", 90)] : [];
  futureShades = [[byId("level"), level], ...angles].map(([host, plot]) => {
    const future = svg("rect", { class: "future", y: 0, height: plot.bottom });
    showGaps(plot);
    plot.add(future);
    seekOnClick(host, plot);
    return () => fill(future, { x: plot.X(now), width: now < span[1] ? widthOf(host) : 0 }, []);
  });
  drawList();
  byId("span").textContent = span.map((at) => dayOf(at) + clock.text(at)).join(" to ").replace(/to 00:00:00$/, "to 24:00:00");
  legend(byId("legend"), inSpan(), located ? mapKey(planAt(span[0]), inSpan()) : []);
  Object.assign(slider, { min: span[0], max: span[1] });
  drawHistory();
  drawMoment();
}

// The heading always says how many of the report's events are not in the list.
function drawList() {
  const listed = inSpan(wanted), gravest = new Set(listed.toSorted((a, b) => severity(b) - severity(a)).slice(0, rows));
  const filtered = wanted.length < events.length;
  const thinned = span[1] >= data.thinned_from_s && `with lesser sounds left out from ${dayOf(data.thinned_from_s)}${clock.text(data.thinned_from_s)}`;
  const empty = thinned ? "This report has no room for the lesser sounds here." : filtered ? "Nothing here passes the filter." : "No sound stood out in this stretch.";
  eventTable(byId("events"), listed.filter((event) => gravest.has(event)), empty, links);
  for (const row of byId("events").querySelectorAll("[data-at]")) row.tabIndex = 0;
  const limits = [span[1] - span[0] < whole[1] && "in this stretch", filtered && "that pass the filter", gravest.size < listed.length && `the gravest of ${listed.length}`, thinned];
  byId("listed").textContent = [`${gravest.size} of ${data.event_count}`, ...limits.filter(Boolean)].join(", ");
  byId("more").hidden = gravest.size === listed.length;
}

// Each event is drawn in the room as it was then, so a change of the settings makes another map.
function drawMaps(past, focus) {
  const shown = new Map(past.length ? [] : [[planAt(now), []]]), host = byId("map");
  const alike = new Map(plans.map((plan) => [plan, plans.find((other) => layoutOf(other) === layoutOf(plan))]));
  for (const event of past) {
    const plan = alike.get(planAt(event.at_s));
    (shown.get(plan) ?? shown.set(plan, []).get(plan)).push(event);
  }
  host.replaceChildren();
  for (const [plan, its] of shown) {
    if (shown.size > 1) host.append(html("h3", {}, `As set up at ${its[0].when}`));
    buildingMap(host, plan, its, { focus, tallest: onPaper() ? 360 : 500 });
  }
}

function drawMoment() {
  const past = inSpan().filter((event) => event.at_s <= now + 1e-3);
  const focus = chosen ?? (now < span[1] ? past.at(-1) : past.find((event) => event.alarm));
  if (located) drawMaps(past, focus);
  if (named !== (named = focus))
    byId("chosen").replaceChildren(...(focus ? [html("span", {}, html("b", {}, `${capital(focus.label)} at ${focus.when}`), `, ${focus.where}`, links(focus))] : []));
  futureShades.forEach((move) => move());
  slider.value = now;
  slider.ariaValueText = byId("now").textContent = dayOf(now) + clock.text(now, 1);
  for (const row of byId("events").querySelectorAll("[data-at]"))
    row.classList.toggle("current", now < span[1] && +row.dataset.at === focus?.at_s);
}

function drawHistory() {
  if (byId("overview")) {
    const plot = levelChart(byId("overview"), { levels: levels.slice(0, 1), threshold, events: threats, full_scale_db_spl }, whole, clock, 120);
    if (span[1] - span[0] < whole[1]) plot.band("window", ...span);
    showGaps(plot);
    seekOnClick(byId("overview"), plot);
  }
  const histories = [["threshold", threshold, full_scale_db_spl ?? 0, 5], ["peak-valley", peakValley, 0, 1]];
  for (const [id, series, addDb, round] of histories) {
    const runs = steps(series, whole, widthOf(byId(id)), addDb);
    const plot = timeChart(byId(id), whole, { height: 125, y: extent(runs, round), yTicks: runs.length ? undefined : [] });
    if (span[1] - span[0] < whole[1]) plot.band("window", ...span);
    plotRuns(plot, "history", runs);
    showGaps(plot);
    seekOnClick(byId(id), plot);
  }
}

// One row of bars for each class: unlike a stack, rows need no colours to be told apart.
function drawHours() {
  const host = byId("hours"), { first_s, counts } = data.hours;
  const rows = Object.entries(counts), total = rows[0]?.[1].length;
  if (!rows.length) return host.replaceChildren(html("p", { class: "empty" }, "There were no events."));
  const x = [first_s, first_s + 3600 * total], merged = Math.ceil((3 * total) / widthOf(host));
  const xTicks = total > 1 ? clock.marks(x, Math.min(widthOf(host), 85 * total)) : [];
  const pitch = total > 1 ? 50 : 34, busiest = Math.max(...rows.map(([, hours]) => hours[0]));
  const plot = chart(host, { height: 36 + pitch * rows.length, x, y: [0, rows.length], xTicks, yTicks: [] });
  rows.forEach(([label, hours], row) => {
    const base = plot.Y(rows.length - row - 1), most = Math.max(...hours), sum = hours.reduce((a, b) => a + b);
    const bar = (x, width, height) => plot.add(svg("rect", { class: "bar", x, y: base - height, width, height }));
    plot.add(shape(label, 18, base - 12),
      caption(plot.left + 3, base - pitch + 17, `${capital(label)}: ${sum}${total > 1 ? `, at most ${most} an hour` : ""}`, "name"));
    if (total === 1) return bar(plot.left, ((plot.right - plot.left) * sum) / busiest, 12); // one hour: compare classes
    plot.add(svg("path", { class: "axis", d: path([[plot.left, base], [plot.right, base]]) }));
    const width = (merged * (plot.right - plot.left)) / total;
    for (const hour of multiples(0, total - 1, merged)) {
      const count = Math.max(...hours.slice(hour, hour + merged)), left = plot.X(first_s + 3600 * hour);
      if (count) bar(left + 0.5, width - 1, Math.max(2, (27 * count) / most));
      if (count && width > 8 * String(most).length + 6) plot.add(caption(left + width / 2, base - 5, String(count), "name middle"));
    }
  });
}

function drawClip(card) {
  const clip = data.clips[card.dataset.clip], [picture, ...angles] = card.querySelectorAll("[data-name]");
  const x = [clip.from_s, clip.to_s], size = { width: 300, height: 160 };
  const plot = chart(picture, { ...size, x, y: [0, 8], xTicks: ticks(x, 6) });
  plot.add(svg("image", { href: `data:image/png;base64,${clip.spectrogram_png}`, preserveAspectRatio: "none",
    x: plot.left, y: plot.top, width: plot.right - plot.left, height: plot.bottom - plot.top }));
  clip.angles.forEach(({ first_deg, weights, chosen_deg }, index) => {
    const limit = index ? 90 : 180, xTicks = multiples(-limit, limit, limit / 2).map((at) => [at, `${signed(at)}°`]);
    const spread = chart(angles[index], { ...size, x: [-limit, limit], y: [0, 255], xTicks, yTicks: [[0, "0"], [255, "1"]] });
    plotRuns(spread, "level", [[...atob(weights)].map((letter, bin) => [first_deg + bin, letter.charCodeAt(0)])], true);
    if (chosen_deg != null) spread.add(caption(spread.X(chosen_deg), spread.top - 3, "▼", "name middle"));
  });
}

function show(from, length) {
  length = clamp(length, Math.min(2, whole[1]), whole[1]);
  from = clamp(from, 0, whole[1] - length);
  span = [from, from + length];
  now = clamp(now, ...span);
  drawSpan();
}

function goTo(at, event = null) {
  pause();
  [now, chosen] = [at, event];
  if (span[0] <= at && at <= span[1]) drawMoment();
  else show(at - (span[1] - span[0]) / 4, span[1] - span[0]);
}

function zoom(factor) {
  const centre = now < span[1] ? now : (span[0] + span[1]) / 2, length = factor * (span[1] - span[0]);
  show(centre - length / 2, length);
}

function pause() {
  clearInterval(playing);
  playing = null;
  byId("play").textContent = "Replay";
}

function play() {
  if (now >= span[1]) now = span[0];
  chosen = null;
  let before = performance.now();
  byId("play").textContent = "Pause";
  playing = setInterval(() => {
    const speed = Math.max(1, (span[1] - span[0]) / LONGEST_REPLAY_S), passed = performance.now() - before;
    before += passed;
    now = Math.min(span[1], now + (speed * passed) / 1000);
    if (now === span[1]) pause();
    drawMoment();
  }, 50);
}

// The run of threats, each within a minute of the last, that starts with this one.
function showIncident(first) {
  const last = threats.reduce((end, { at_s }) => (at_s > end && at_s < end + 60 ? at_s : end), first);
  now = Infinity;
  show(first - 15, Math.min(last - first, 270) + 30);
}

function applyFilter() {
  const kind = byId("kind").value, words = byId("words").value.toLowerCase().split(/\s+/);
  const text = (event) => [event.when, event.label, event.where, event.call, event.why, event.notes].join(" ").toLowerCase();
  wanted = events.filter((event) => (!kind || event.label === kind || event[kind]) && words.every((word) => text(event).includes(word)));
  rows = MOST_ROWS;
  drawSpan();
}

// A recording takes seconds, m:ss or h:mm:ss. A journal takes the time of day, after a date if need
// be; of several that match, this gives the next, so that asking again reaches each of them.
function timeTyped(typed) {
  const [, date, time] = typed.trim().replace(",", ".").match(/^(\d{4}-\d\d-\d\d)?[ T]*(\d+(?::\d\d?){0,2}(?:\.\d+)?)$/) ?? [];
  const parts = time?.split(":").map(Number) ?? [NaN], within = (at) => 0 <= at && at <= whole[1];
  if (!data.offsets.length) return [parts.reduce((sum, part) => 60 * sum + part)].find(within);
  const ofDay = 3600 * parts[0] + 60 * parts[1] + (parts[2] ?? 0), first = Math.floor(data.offsets[0][1] / 86400);
  const days = date ? [Date.parse(date) / 864e5] : multiples(first, first + whole[1] / 86400 + 2, 1);
  const matches = days.flatMap((day) => data.offsets.map(([, shift]) => [86400 * day + ofDay - shift, shift]))
    .filter(([at, shift]) => within(at) && clock.shift(at) === shift).map(([at]) => at);
  return matches.find((at) => at > now + 1e-3) ?? matches[0];
}

const jumpTo = (event) => event && goTo(event.at_s, event);
byId("play").onclick = () => (playing ? pause() : play());
byId("previous").onclick = () => jumpTo(threats.findLast(({ at_s }) => at_s < now - 1e-3));
byId("next").onclick = () => jumpTo(threats.find(({ at_s }) => at_s > now + 1e-3) ?? threats[0]);
byId("closer").onclick = () => zoom(1 / 3);
byId("wider").onclick = () => zoom(3);
byId("all").onclick = () => { now = Infinity; show(0, whole[1]); };
slider.oninput = () => goTo(+slider.value > span[1] - 1e-3 ? span[1] : +slider.value);
byId("events").onclick = ({ target }) => choose(target);
byId("events").onkeydown = (press) => {
  const row = press.target, neighbour = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[press.key];
  if (!row.matches("tr") || !(neighbour || ["Enter", " "].includes(press.key))) return;
  press.preventDefault();
  neighbour?.focus();
  choose(neighbour ?? row);
};
byId("more").onclick = () => { rows *= 5; drawSpan(); };
byId("kind").onchange = byId("words").oninput = applyFilter;
byId("time").oninput = () => byId("time").setCustomValidity("");
byId("jump").onsubmit = (submission) => {
  submission.preventDefault();
  const at = timeTyped(byId("time").value);
  if (at != null) return goTo(at);
  byId("time").setCustomValidity(`Give a time in this report, like ${byId("time").placeholder}.`);
  byId("time").reportValidity();
};
if (located) byId("map").onclick = ({ target }) => choose(target);
document.addEventListener("play", ({ target }) => {
  for (const audio of document.querySelectorAll("audio")) if (audio !== target) audio.pause();
}, true);
for (const link of document.querySelectorAll("a[data-at]"))
  link.onclick = () => { showIncident(+link.dataset.at); goTo(+link.dataset.at); };

// Charts are drawn for the width that they have, so paper gets its own drawing, of everything.
const redraw = () => { drawSpan(); drawHours(); };
onresize = redraw;
let onScreen = null;
onbeforeprint = () => {
  pause();
  onScreen ??= [span, now, chosen, rows];
  [span, now, chosen, rows] = [whole, whole[1], null, Infinity];
  document.body.classList.add("paper");
  redraw();
};
onafterprint = () => {
  [span, now, chosen, rows] = onScreen;
  onScreen = null;
  document.body.classList.remove("paper");
  redraw();
};

byId("kind").append(...Object.keys(data.hours.counts).map((label) => html("option", { value: label }, capital(label))));
for (const line of document.querySelectorAll("[data-from]")) line.textContent = `from ${dayOf(+line.dataset.from)}${clock.text(+line.dataset.from)}`;
byId("time").placeholder = clock.text(Math.floor(threats[0]?.at_s ?? 0));
byId("previous").disabled = byId("next").disabled = !threats.length;
document.querySelectorAll("[data-clip]").forEach(drawClip);
drawHours();
if (threats.length && byId("overview")) showIncident((threats.find((event) => event.alarm) ?? threats[0]).at_s);
else drawSpan();
