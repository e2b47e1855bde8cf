const POLL_MS = 500;
const STALE_MS = 3000;
const pageTitle = document.title;

let shown = null; // the last snapshot that was live
let shownAt = performance.now();
let trouble = "";
let paged = null; // the journal's page, while one is shown in place of the latest sounds

// Rewriting what has not changed would drop a selection, and make a screen reader say it again.
const drawn = new Map();
function whenChanged(part, values, draw) {
  const json = JSON.stringify(values);
  if (drawn.get(part) !== json) draw(byId(part));
  drawn.set(part, json);
}

function showBanner({ kind, title, lines }, stale = false) {
  whenChanged("banner", [kind, title, lines], (banner) => {
    banner.className = `banner ${kind}`;
    banner.replaceChildren(html("strong", {}, title), ...lines.map((line) => html("p", {}, line)));
    document.title = `${title} · ${pageTitle}`;
    document.body.classList.toggle("stale", stale);
  });
}

function drawSounds() {
  const events = (paged ? paged.events ?? [] : shown.others).toReversed();
  const empty = paged ? capital(paged.problem ?? "the journal has nothing earlier") + "." : "None since the listener started.";
  whenChanged("events", [events, empty], (list) => eventTable(list, events, empty));
  byId("listing").textContent = paged ? "All earlier sounds" : "Other sounds";
  byId("earlier").disabled = Boolean(paged && !paged.from);
  byId("latest").disabled = !paged;
}

function draw() {
  const { plan, threats, mapped, aims, troubled, facts, focus, now_s } = shown;
  byId("view").hidden = false;
  const clock = timeline([[0, shown.offset_s]]);
  if (byId("level")) {
    const source = { ...shown, levels: [unpack(shown.level)], threshold: unpack(shown.threshold), events: mapped };
    levelChart(byId("level"), source, [now_s - clamp(now_s, 20, 60), now_s], clock, 170);
    byId("unit").textContent = shown.full_scale_db_spl ? "dB SPL" : "dBFS";
  }
  byId("updated").textContent = `Last update ${clock.text(now_s)}`;
  const tallest = Math.max(320, (innerHeight - byId("map").getBoundingClientRect().top - scrollY) / magnified() - 70);
  whenChanged("map", [plan, mapped, aims, troubled, focus, innerWidth, Math.round(tallest / 20)], (map) => {
    map.replaceChildren();
    buildingMap(map, plan, mapped, { aims, troubled, tallest, focus: mapped.find((event) => event.at_s === focus) });
    legend(byId("legend"), mapped, mapKey(plan, mapped));
  });
  whenChanged("threats", threats, (list) => eventTable(list, threats.toReversed(), "None lately."));
  whenChanged("facts", facts, (list) =>
    list.replaceChildren(...facts.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)])));
  drawSounds();
}

// An alarm stays in the headline until live data replaces it.
function showStale(title, why) {
  if (!shown) return showBanner({ kind: "stale", title: title ?? "No live data", lines: [why] }, true);
  const { banner, offset_s, now_s } = shown, alarm = banner.kind === "alarm";
  const old = `What is shown dates from ${timeline([[0, offset_s]]).text(now_s)}, when it said “${banner.title}”.`;
  showBanner({
    kind: alarm ? "alarm" : "stale",
    title: alarm ? `${banner.title} (${title ?? "not live"})` : title ?? "Stale: this is not live",
    lines: [...banner.lines.slice(0, +alarm), `${why} ${old}`],
  }, true);
}

// This runs on a timer of its own, so that a request that hangs cannot keep old data looking fresh.
function checkAge() {
  if (trouble || performance.now() - shownAt > STALE_MS)
    showStale(null, `${trouble || "The listener has sent nothing new."} The box may not be listening.`);
}

async function ask(what) {
  // Without any login that the address holds: `fetch` refuses those.
  const url = `${location.origin}${location.pathname.replace(/[^/]*$/, what)}`;
  try {
    const response = await fetch(url, { headers: { "X-Earshot-Page": "1" }, signal: AbortSignal.timeout(2 * STALE_MS) });
    if (response.status === 401) return { problem: "you are signed out", signedOut: true };
    if (response.status === 429) return { problem: "too many wrong passwords came from this address" };
    const answer = await response.json();
    if (response.headers.get("X-Earshot-Server") !== data.server_id) location.reload();
    return answer;
  } catch {
    return { problem: "this page cannot reach the box" };
  }
}

async function poll() {
  const answer = await ask("status");
  if (answer.signedOut) {
    clearInterval(watch);
    showStale("Sign in again", "The password has changed, or your sign-in has ended.");
    return byId("banner").append(html("p", {}, html("a", { href: location.pathname }, "Sign in")));
  }
  setTimeout(poll, POLL_MS);
  trouble = answer.problem ? `${capital(answer.problem)}.` : "";
  if (answer.banner && !(answer.listening && answer.now_s === shown?.now_s)) {
    shown = answer;
    showBanner(answer.banner);
    draw();
    shownAt = performance.now();
  }
  checkAge();
}

byId("earlier").onclick = async () => {
  paged = await ask(`earlier?before=${encodeURIComponent(paged?.from ?? shown.others_from)}`);
  drawSounds();
};
byId("latest").onclick = () => { paged = null; drawSounds(); };

const watch = setInterval(checkAge, POLL_MS);
poll();
