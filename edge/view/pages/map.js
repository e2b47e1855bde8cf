// Each floor from above. A sensor with no stated place stands in the middle of a compass.

const REACH_M = 10; // around a sensor, when the walls are not known
const COMPASS_M = 8.5;
const MOST_EVERYDAY_AREAS = 12; // more outlines would hide one another
const MOST_THREAT_AREAS = 200;

const radians = (degrees) => (degrees * Math.PI) / 180;
const toward = ([x, y], degrees, range) =>
  [x + range * Math.cos(radians(degrees)), y + range * Math.sin(radians(degrees))];
const fan = (origin, degrees, half, range) =>
  [origin, ...multiples(-1, 1, 0.1).map((part) => toward(origin, degrees + part * half, range))];
const circle = (centre, radius) => multiples(0, 350, 10).map((degrees) => toward(centre, degrees, radius));

// Where the cone of the bearing's error meets the height of a mouth. A flat ray runs on to `far`.
function footprint(event, height_m, far) {
  const rise = height_m - event.sensor_m[2], error = radians(event.error_deg), dip = radians(event.elevation_deg);
  return multiples(0, 350, 10).map(radians).map((turn) => {
    const [side, lift] = [Math.sin(error) * Math.cos(turn), Math.sin(error) * Math.sin(turn)];
    const ahead = Math.cos(error) * Math.cos(dip) - lift * Math.sin(dip);
    const up = Math.cos(error) * Math.sin(dip) + lift * Math.cos(dip);
    const range = rise * up > 0 ? Math.min(far, (Math.hypot(ahead, side) * rise) / up) : far;
    return toward(event.sensor_m, event.azimuth_deg + (Math.atan2(side, ahead) * 180) / Math.PI, range);
  });
}

// The outline of where an event's source may be.
function uncertainArea(event, plan, far) {
  if (event.region_m) return event.region_m;
  if (event.radius_m) return circle(event.marker_m, event.radius_m);
  if (event.placed && event.error_deg && event.elevation_deg != null) return footprint(event, plan.source_height_m, far);
  return fan(event.sensor_m ?? [0, 0], event.azimuth_deg ?? 0, event.azimuth_deg == null ? 0 : event.error_deg ?? 0, far);
}

let floorsDrawn = 0;

function drawFloor(host, floor, rooms, sensors, tallest) {
  const compass = !sensors.length && !rooms.length && !floor.name;
  const near = (sensors.length ? sensors : [{ position_m: [0, 0] }]).flatMap(({ position_m }) => circle(position_m, REACH_M));
  const [west, south, east, north] = boundsOf(rooms.length ? rooms.flatMap((room) => room.outline_m) : floor.picture_corners_m ?? near);
  const [wide, deep, width, pad] = [east - west, north - south, widthOf(host), 18];
  const scale = Math.min((width - 44 - pad) / wide, (tallest - 30 - pad) / deep);
  const left = (width + 44 - pad - wide * scale) / 2, height = pad + deep * scale + 30;
  const at = ([x, y]) => [left + (x - west) * scale, pad + (north - y) * scale];
  const root = canvas(host, width, height), id = `floor-${floorsDrawn++}`;
  const add = (...nodes) => fill(root, {}, nodes);
  const line = (kind, points, end = "") => svg("path", { class: kind, d: path(points.map(at)) + end });
  const box = { x: left, y: pad, width: wide * scale, height: deep * scale };
  add(svg("clipPath", { id }, svg("rect", box)),
    svg("clipPath", { id: `${id}-rooms` }, rooms.length ? rooms.map((room) => line("", room.outline_m)) : svg("rect", box)));
  add(rooms.map((room, index) => svg("clipPath", { id: `${id}-room-${index}` }, line("", room.outline_m))));
  if (data.pictures[floor.picture]) {
    const [x0, y0, x1, y1] = boundsOf(floor.picture_corners_m.map(at));
    add(svg("image", { href: data.pictures[floor.picture], preserveAspectRatio: "none", "clip-path": `url(#${id})`,
      x: x0, y: y0, width: x1 - x0, height: y1 - y0, opacity: 0.5 }));
  }
  if (compass) {
    add(line("axis", circle([0, 0], COMPASS_M), "z"));
    for (const degrees of multiples(-135, 180, 45)) {
      const [x, y] = at(toward([0, 0], degrees, 9.7));
      add(line("grid", [[0, 0], toward([0, 0], degrees, COMPASS_M)]), caption(x, y + 4, `${signed(degrees)}°`, "middle"));
    }
    add(shape("sensor", ...at([0, 0])));
  } else {
    for (const [x, text] of ticks([west, east], box.width / 60, " m"))
      add(line("grid", [[x, south], [x, north]]), caption(at([x, 0])[0], height - 6, text, "middle"));
    for (const [y, text] of ticks([south, north], box.height / 60, " m"))
      add(line("grid", [[west, y], [east, y]]), caption(left - 11, at([0, y])[1] + 4, text, "end"));
    if (!rooms.length) add(svg("rect", { ...box, class: "grid" }));
  }
  const within = (nodes) => svg("g", { "clip-path": `url(#${id}-rooms)` }, nodes.flat());
  const clipTo = (room) => {
    const index = rooms.findIndex(({ name }) => name === room);
    return index < 0 ? {} : { "clip-path": `url(#${id}-room-${index})` };
  };
  const frame = [left + 2, 0, width, pad + box.height + 10];
  return { at, add, line, within, clipTo, frame, far: compass ? COMPASS_M : Math.hypot(wide, deep) };
}

function floorMap(host, plan, floor, events, { focus, aims = [], troubled = {}, tallest }) {
  const here = (things) => things.filter((thing) => (thing.floor ?? "") === floor.name);
  const [rooms, zones, sensors] = [plan.rooms, plan.zones, plan.sensors].map(here);
  const cameras = here(plan.cameras.map((camera, index) => ({ ...camera, ...aims[index] }))).filter((camera) => camera.position_m);
  const heard = plan.sensors.length ? here(events).filter((event) => event.marker_m) : events.filter((event) => event.azimuth_deg != null);
  const drawing = html("div", { "data-name": `Map of ${floor.name || "the room"}` });
  host.append(html("h3", {}, floor.name), drawing);
  const { at, add, line, within, clipTo, frame, far } = drawFloor(drawing, floor, rooms, sensors, tallest);
  const spot = (event) => event.marker_m ?? toward([0, 0], event.azimuth_deg, 0.94 * COMPASS_M);

  const sight = (camera) => camera.azimuth_deg != null && [
    line("sight", fan(camera.position_m, camera.azimuth_deg, (camera.field_of_view_deg ?? 0) / 2, far)),
    line("aim", [camera.position_m, toward(camera.position_m, camera.azimuth_deg, far)])];
  const uncertainty = (kind) => (event) => fill(line(kind, uncertainArea(event, plan, far), "z"), clipTo(event.placed && !event.radius_m && event.room), []);
  const threats = heard.filter((event) => event.threat).slice(0, MOST_THREAT_AREAS), everyday = heard.filter((event) => !event.threat);
  add(zones.map((zone) => line("zone", zone.outline_m, "z")), rooms.map((room) => line("walls", room.outline_m, "z")), within([
    cameras.flatMap(sight),
    // One tint for them all, however many overlap.
    svg("g", { class: "threats" }, threats.map(uncertainty("edge")), threats.map(uncertainty("area"))),
    (everyday.length <= MOST_EVERYDAY_AREAS && !threats.length ? everyday : []).map(uncertainty("uncertainty")),
    heard.includes(focus) && uncertainty("uncertainty chosen")(focus)]));

  const zoneOutlines = zones.map((zone) => zone.outline_m.map(at)), names = labeller(frame, zoneOutlines, add);
  for (const camera of cameras)
    add(svg("g", { transform: `translate(${at(camera.position_m)}) rotate(${-(camera.azimuth_deg ?? camera.heading_deg)})` }, shape("camera")));
  if (heard.includes(focus) && !focus.region_m) add(line("ray", [focus.sensor_m ?? [0, 0], spot(focus)]));
  const unwell = (sensor) => Object.hasOwn(troubled, sensor.name);
  add(sensors.map((sensor) => svg("g", { class: unwell(sensor) ? "troubled" : "" }, shape("sensor", ...at(sensor.position_m)))));
  const clusters = clustered(heard, (event) => at(spot(event)));
  add(markers(clusters, (event) => (plan.sensors.length && !event.placed && (event.threat || event === focus) ? "?" : "")));

  for (const device of [...cameras, ...sensors]) names.reserve(at(device.position_m), 10);
  for (const { event, point, count } of clusters.filter(({ event }) => event.threat)) {
    names.reserve(point);
    if (count > 1 || !event.placed) names.reserve([point[0], point[1] - 18], 11);
  }
  if (heard.includes(focus)) names.event(at(spot(focus)), capital(focus.label));
  for (const sensor of sensors.filter((sensor) => sensor.name))
    names.device(at(sensor.position_m), sensor.name + (unwell(sensor) ? `: ${troubled[sensor.name].toUpperCase()}` : ""));
  zones.forEach((zone, index) => names.area(zoneOutlines[index], zone.name, "of-zone"));
  for (const camera of cameras) names.device(at(camera.position_m), camera.name);
  for (const room of rooms.filter((room) => room.name)) names.area(room.outline_m.map(at), room.name, "of-room");
  if (names.key.length) host.append(html("ul", { class: "legend key" }, names.key.map((name, index) => html("li", {}, `(${index + 1}) ${name}`))));
}

// Appends each floor, that of `focus` first. `focus` is the event to point out, `aims` holds each
// camera's in the plan's order, and `troubled` the state of each box that is not well.
function buildingMap(host, plan, events, options) {
  const first = (floor) => floor.name === options.focus?.floor;
  for (const floor of plan.floors.toSorted((a, b) => first(b) - first(a))) floorMap(host, plan, floor, events, options);
}

function mapKey(plan, events) {
  const unplaced = events.some((event) => event.threat && event.marker_m && !event.placed);
  return [[shape("sensor"), "sensor"],
    ...(plan.cameras.some((camera) => camera.position_m) ? [[shape("camera"), "camera"]] : []),
    ...(unplaced ? [[caption(0, 4, "?", "name middle"), "no exact place: anywhere in its area"]] : []),
    [svg("ellipse", { class: "uncertainty chosen", rx: 11, ry: 7 }), "where it could be, 9 times in 10"]];
}

