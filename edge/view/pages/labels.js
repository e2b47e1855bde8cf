// Names on a map, in pixels. One that has no clear place of its own becomes a number in a key.

const LINE = 14;
const ruler = document.createElement("canvas").getContext("2d");

function textWidth(text, font = "12px") {
  ruler.font = `${font} ${getComputedStyle(document.documentElement).fontFamily}`;
  return ruler.measureText(text).width;
}

function wrapped(text, width) {
  const lines = [];
  for (const word of text.trim().split(/\s+/))
    if (lines.length && textWidth(`${lines.at(-1)} ${word}`) <= width) lines.push(`${lines.pop()} ${word}`);
    else lines.push(word);
  return lines;
}

// A box is [left, top, right, bottom].
const boundsOf = (points) => [Math.min, Math.max].flatMap((end) => [0, 1].map((axis) => end(...points.map((point) => point[axis]))));
const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
const spread = (from, to, count) => Array.from({ length: count + 1 }, (_, index) => from + ((to - from) * index) / count);
const pointsIn = ([left, top, right, bottom]) =>
  spread(left, right, Math.ceil((right - left) / 5)).flatMap((x) => spread(top, bottom, Math.ceil((bottom - top) / 7)).map((y) => [x, y]));

function holds(outline, [x, y]) {
  const crossed = outline.filter(([x0, y0], index) => {
    const [x1, y1] = outline.at(index - 1);
    return y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0);
  });
  return crossed.length % 2 === 1;
}

// `frame` is the box that names must stay in, and `zones` are outlines that no other name may cross.
function labeller(frame, zones, add) {
  const taken = [], key = [];
  function write(lines, corners, allowed, kind = "", font = undefined) {
    const size = [Math.max(...lines.map((line) => textWidth(line, font))) + 4, LINE * lines.length + 2];
    const box = corners(...size).map(([x, y]) => [x, y, x + size[0], y + size[1]]).find((box) =>
      box[0] >= frame[0] && box[1] >= frame[1] && box[2] <= frame[2] && box[3] <= frame[3] &&
      !taken.some((other) => overlap(box, other)) && pointsIn(box).every(allowed));
    if (!box) return false;
    taken.push(box);
    add(svg("text", { class: `name ${kind}` },
      lines.map((line, row) => svg("tspan", { x: box[0] + 2, y: box[1] + 12 + LINE * row }, `${row ? " " : ""}${line}`))));
    return true;
  }
  const around = ([x, y], gap = 14) => (width, height) => [0, 14].flatMap((more) => {
    const [left, right, above, below] = [x - gap - more - width, x + gap + more, y - gap - more - height, y + gap + more];
    return [[right, y - height / 2], [left, y - height / 2], [x - width / 2, above], [x - width / 2, below],
      [right, above], [left, above], [right, below], [left, below]];
  });
  const numbered = (text) => [`(${key.push(text)})`];
  const outside = (others) => (point) => !others.some((zone) => holds(zone, point));
  return {
    key,
    reserve: ([x, y], half = 13) => taken.push([x - half, y - half, x + half, y + half]),
    event: (point, text) => write([text], around(point), () => true, "focus", "bold 15px"),
    device(point, text) {
      const allowed = outside(zones.filter((zone) => !holds(zone, point)));
      return write(wrapped(text, 150), around(point), allowed) || write(numbered(text), around(point), () => true);
    },
    area(outline, text, kind) {
      const [left, top, right, bottom] = boundsOf(outline), middle = [(left + right) / 2, (top + bottom) / 2];
      const inset = outline.map((point) => point.map((along, axis) => along + 0.01 * (middle[axis] - along)));
      const foreign = outside(zones.filter((zone) => zone !== outline && !inset.every((point) => holds(zone, point))));
      const own = (point) => holds(outline, point);
      const corners = (width, height) =>
        spread(top + 3, bottom - height - 3, 12).flatMap((y) => spread(left + 3, right - width - 3, 12).map((x) => [x, y]));
      const fits = (lines) => write(lines, corners, (point) => own(point) && foreign(point), kind);
      if ([1, 0.5].some((share) => fits(wrapped(text, share * (right - left - 12))))) return;
      const number = numbered(text);
      if (!fits(number) && !write(number, corners, own, kind)) write(number, around(middle, 4), () => true, kind);
    },
  };
}

