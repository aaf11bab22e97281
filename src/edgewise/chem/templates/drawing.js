// Draws what depiction.py lays out, as SVG that stands alone.
"use strict";

const RAISING = "#e66100", LOWERING = "#1a85ff"; // apart under every kind of colour blindness
const INK = "#1f2933", LETTER = 13, GAP = 4.5, CLEAR = 8;

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

// `marks` maps a bond's index to {effect, strength from 0 to 1, text, and whether that is noted on the bond}.
function drawMolecule(drawing, marks, width = 330, height = 210) {
  const [atoms, bonds] = JSON.parse(drawing);
  const around = atoms.map(() => []);
  for (const [a, b, , inRing] of bonds) {
    around[a].push([b, inRing]);
    around[b].push([a, inRing]);
  }
  const highlights = [], lines = [], notes = [];
  bonds.forEach((bond, index) => {
    const at = along(atoms[bond[0]], atoms[bond[1]]), mark = marks.get(index);
    lines.push(drawBond(bond, at, atoms, around));
    if (!mark) return;
    // A capsule that stops short of the atoms, so that neighbours stay apart, even in a ring of three.
    highlights.push(shape("path", {
      "data-bond": index, d: `M${at(9)}L${at(-9)}`, stroke: mark.effect > 0 ? RAISING : LOWERING,
      "stroke-width": bond[2] === "#" ? 17 : 14, "stroke-opacity": (0.15 + 0.55 * mark.strength).toFixed(2),
    }, shape("title", {}, mark.text)));
    const [x, y] = at(at.span / 2);
    if (mark.noted) notes.push(shape("text", {x, y: y + 3}, mark.text));
  });
  const labels = atoms.flatMap((atom, index) => atom.length > 2 ? drawAtom(atom, around[index], atoms) : []);
  const [[left, right], [top, bottom]] = [0, 1].map(axis =>
    [Math.min(...atoms.map(atom => atom[axis])), Math.max(...atoms.map(atom => atom[axis]))]);
  const zoom = Math.max(1, (right - left + 70) / width, (bottom - top + 36) / height);
  const box = [(left + right - width * zoom) / 2, (top + bottom - height * zoom) / 2, width * zoom, height * zoom];
  return shape("svg", {viewBox: box.join(" "), role: "img", "font-family": "sans-serif", "stroke-linecap": "round"},
    shape("rect", {x: box[0], y: box[1], width: box[2], height: box[3], fill: "#fff"}),
    ...highlights,
    shape("g", {stroke: INK, "stroke-width": 1.3, fill: "none"}, ...lines),
    shape("g", {fill: INK, "font-size": LETTER}, ...labels),
    shape("g", {fill: INK, "font-size": 9, "text-anchor": "middle", stroke: "#fff", "stroke-width": 2.5,
      "paint-order": "stroke"}, ...notes));
}

// The point so far from the bond's start (or, if negative, from its end), and so far to its side.
function along([x1, y1], [x2, y2]) {
  const span = Math.hypot(x2 - x1, y2 - y1) || 1, dx = (x2 - x1) / span, dy = (y2 - y1) / span;
  const at = (far, aside = 0) => {
    const way = far < 0 ? span + far : far;
    return [x1 + dx * way - dy * aside, y1 + dy * way + dx * aside].map(value => Math.round(value * 10) / 10);
  };
  return Object.assign(at, {span, sideOf: ([x, y]) => Math.sign(Math.round((y - y1) * dx - (x - x1) * dy))});
}

function drawBond([a, b, kind, inRing], at, atoms, around) {
  const [start, end] = [a, b].map(atom => atoms[atom].length > 2 ? CLEAR : 0.01);
  const line = (aside, inset = 0) => `M${at(Math.max(start, inset), aside)}L${at(-Math.max(end, inset), aside)}`;
  if (kind === "<") return shape("path", {d: `M${at(start)}L${at(-end, 2.5)}L${at(-end, -2.5)}Z`, fill: INK});
  if (kind === "~") return shape("path", {d: line(0), "stroke-dasharray": "3 3"});
  let d = line(0);
  if (kind === "#") d += line(GAP * 0.8) + line(-GAP * 0.8);
  if (kind === ":") {
    d = [1, 2, 3, 4, 5].map(step => [start + (at.span - start - end) * step / 5.5, step * 0.6])
      .map(([far, wide]) => `M${at(far, wide)}L${at(far, -wide)}`).join("");
  }
  if (kind === "=") {
    // The second line goes inside a ring, or else towards the neighbours. At a chain's end, both are off centre.
    const pull = [...around[a], ...around[b]]
      .reduce((sum, [atom, ring]) => sum + at.sideOf(atoms[atom]) * (inRing && ring ? 10 : 1), 0);
    const centred = !inRing && (!pull || around[a].length === 1 || around[b].length === 1);
    d = centred ? line(GAP / 2) + line(-GAP / 2) : d + line(pull < 0 ? -GAP : GAP, 4);
  }
  return shape("path", {d});
}

function drawAtom([x, y, symbol, hydrogens, charge], neighbours, atoms) {
  const small = (text, shift) => shape("tspan", {"font-size": 9, "baseline-shift": shift}, text);
  const attached = hydrogens ? ["H", ...(hydrogens > 1 ? [small(hydrogens, "sub")] : [])] : [];
  const size = Math.abs(charge) > 1 ? Math.abs(charge) : "";
  const sign = charge ? [small(size + (charge > 0 ? "+" : "−"), "super")] : [];
  const [dx, dy] = [0, 1].map(axis => neighbours.reduce((sum, [atom]) => sum + atoms[atom][axis] - [x, y][axis], 0));
  const base = y + LETTER * 0.36, half = LETTER * 0.36;
  if (neighbours.length > 1 && Math.abs(dy) > 2 * Math.abs(dx) && hydrogens) {
    return [shape("text", {x: x - half, y: base}, symbol, ...sign),
      shape("text", {x: x - half, y: base - Math.sign(dy) * (LETTER - 1)}, ...attached)];
  }
  if (dx > 5 && (hydrogens || symbol.length > 1) && !charge) {
    return [shape("text", {x: x + half, y: base, "text-anchor": "end"}, ...attached, symbol)];
  }
  return dx > 5 && hydrogens
    ? [shape("text", {x: x - half, y: base, "text-anchor": "end"}, ...attached),
      shape("text", {x: x - half, y: base}, symbol, ...sign)]
    : [shape("text", {x: x - half, y: base}, symbol, ...attached, ...sign)];
}
