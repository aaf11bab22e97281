// Search, sort and filter the molecules. Only one page of cards exists at a time.
"use strict";

const PAGE = 24;
const WORTH_NOTING = 0.25; // of the largest effect. The rest show when pointed at.
const byId = id => document.getElementById(id);
let data, matches = [], first = 0;

// Strings become text nodes, so nothing of the user's is ever read as markup.
function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

const taskNumber = () => Number(byId("task").value);
const task = () => data.tasks[taskNumber()];
const resultOf = molecule => molecule.tasks[taskNumber()];
const bondsShown = result => Math.min(Number(byId("bonds").value), result.bonds.length);
const without = result => result.without[bondsShown(result) - 1] ?? result.prediction;
const digits = (value, count) => {
  const rounded = Number(value.toPrecision(count)), size = Math.abs(rounded);
  return (size && (size < 1e-3 || size >= 1e7) ? rounded.toExponential() : String(rounded)).replace(/^-/, "−");
};
const figure = value => task().kind === "regression" ? digits(value, 4) : value.toFixed(2);
const signed = value => (value > 0 ? "+" : "") + digits(value, 2);

function miss({label, prediction, class: predicted}) {
  if (label === null) return -1;
  if (task().kind === "multiclass") return label === predicted ? 1 - prediction : 1 + prediction;
  return Math.abs(prediction - (task().kind === "binary" ? task().classes.indexOf(label) : label));
}

const ORDERS = {
  highest: molecule => -resultOf(molecule).prediction,
  lowest: molecule => resultOf(molecule).prediction,
  wrong: molecule => -miss(resultOf(molecule)),
  moved: molecule => -Math.abs(resultOf(molecule).prediction - without(resultOf(molecule))),
  far: molecule => molecule.similarity ?? 0,
  row: molecule => molecule.row,
};

function filter() {
  const typed = byId("search").value.trim(), part = byId("part").value, label = byId("label").value;
  const row = /^row (\d+)$/i.exec(typed)?.[1], lower = typed.toLowerCase();
  const found = molecule => row ? molecule.row === Number(row)
    : molecule.smiles.includes(typed) || molecule.name.toLowerCase().includes(lower);
  const inPart = {all: () => true, far: molecule => molecule.far, evidence: molecule => molecule.row in task().evidence}[part]
    ?? (molecule => molecule.split === part);
  const key = ORDERS[byId("order").value];
  matches = data.molecules
    .filter(own => inPart(own) && found(own) && (!label || resultOf(own).label === task().classes[label]))
    .map(own => [key(own), own]).sort((a, b) => a[0] - b[0]).map(pair => pair[1]);
  turnTo(0);
}

function turnTo(place) {
  first = place;
  const shown = matches.slice(first, first + PAGE), count = value => value.toLocaleString("en");
  byId("cards").replaceChildren(...shown.map(card));
  byId("count").textContent = shown.length
    ? `${count(first + 1)}–${count(first + shown.length)} of ${count(matches.length)}` : "No molecule matches";
  byId("bonds-shown").textContent = byId("bonds").value;
  byId("previous").disabled = !first;
  byId("next").disabled = first + PAGE >= matches.length;
}

function marksOf(bonds, effects, largest, noted) {
  return new Map(bonds.map((bond, place) => {
    const effect = effects[place], strength = Math.abs(effect) / (largest || 1);
    return [bond, {effect, strength, text: signed(effect), noted: noted && strength >= WORTH_NOTING}];
  }));
}

function card(molecule) {
  const result = resultOf(molecule), count = bondsShown(result), title = molecule.name || `Row ${molecule.row}`;
  const largest = Math.max(...result.effects.map(Math.abs));
  const picture = drawMolecule(molecule.drawing, marksOf(result.bonds.slice(0, count), result.effects, largest));
  picture.append(shape("title", {}, molecule.smiles));
  const named = value => (result.class === undefined ? "" : `${result.class}: `) + figure(value);
  const fact = (name, value) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  const effects = result.effects.slice(0, count).map(effect =>
    element("span", {className: effect > 0 ? "key raising" : "key lowering"}, signed(effect)));
  const nearest = molecule.similarity === null || molecule.split === "train" ? ""
    : ` · similarity ${molecule.similarity.toFixed(2)}`;
  const evidence = task().evidence[molecule.row];
  return element("figure", {},
    element("figcaption", {title}, title),
    element("div", {className: "small"}, `Row ${molecule.row} · ${molecule.split}${nearest} `,
      molecule.far ? element("strong", {className: "far"}, "Far from training") : ""),
    picture,
    element("dl", {},
      fact("Measured", typeof result.label === "number" ? figure(result.label) : result.label ?? "–"),
      fact("Predicted", named(result.prediction)),
      count ? fact(count > 1 ? `Without these ${count}` : "Without it", named(without(result))) : ""),
    element("div", {className: "effects"}, ...effects,
      element("button", {onclick: () => save(picture, `row-${molecule.row}.svg`)}, "Save SVG")),
    evidence?.effects.length ? fullEvidence(molecule, evidence) : "");
}

function fullEvidence(molecule, evidence) {
  const line = (name, ...cells) => element("tr", {}, element("th", {}, name), ...cells);
  const values = side => ["top", "random"].map(own => element("td", {}, figure(evidence[`${side}_${own}`])));
  const {effects} = evidence, largest = Math.max(...effects.map(Math.abs));
  return element("details", {open: byId("part").value === "evidence"},
    element("summary", {}, "Full evidence"),
    element("table", {className: "evidence"},
      line("Prediction", element("th", {}, "Top tenth of bonds"), element("th", {}, "Random")),
      line("Deleted", ...values("without")), line("Kept alone", ...values("only"))),
    drawMolecule(molecule.drawing, marksOf([...effects.keys()], effects, largest, true)));
}

function save(picture, name) {
  const text = new XMLSerializer().serializeToString(picture);
  const href = URL.createObjectURL(new Blob([text], {type: "image/svg+xml"}));
  element("a", {href, download: name}).click();
  URL.revokeObjectURL(href);
}

function showRow(row) {
  Object.entries({search: `row ${row}`, part: "all", label: ""}).forEach(([id, value]) => byId(id).value = value);
  filter();
  byId("molecules").scrollIntoView();
}

function switchTask() {
  for (const part of document.querySelectorAll("[data-task]")) part.hidden = part.dataset.task !== byId("task").value;
  document.querySelectorAll(`[data-task="${taskNumber()}"] .fragment`).forEach((line, place) => {
    const {drawing, effect, examples} = task().fragments[place];
    line.querySelector(".picture").replaceChildren(drawMolecule(drawing, new Map(), 130, 90));
    line.querySelector(".examples").replaceChildren(...examples.map(own =>
      element("button", {title: `Show row ${own.row}`, onclick: () => showRow(own.row)},
        drawMolecule(own.drawing, marksOf(own.bonds, own.bonds.map(() => effect), Math.abs(effect)), 190, 110))));
  });
  byId("label").replaceChildren(new Option("Any", ""), ...task().classes.map((name, place) => new Option(name, place)));
  byId("label").parentElement.hidden = !task().classes.length;
  filter();
}

async function start() {
  const packed = atob(byId("data").textContent), bytes = new Uint8Array(packed.length);
  for (let place = 0; place < packed.length; place++) bytes[place] = packed.charCodeAt(place);
  data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  for (const id of ["part", "label", "order"]) byId(id).oninput = filter;
  byId("search").oninput = () => {
    if (byId("search").value) byId("part").value = "all"; // whoever types a name wants it found
    filter();
  };
  byId("task").oninput = switchTask;
  byId("bonds").oninput = () => byId("order").value === "moved" ? filter() : turnTo(first);
  byId("previous").onclick = () => turnTo(first - PAGE);
  byId("next").onclick = () => turnTo(first + PAGE);
  switchTask();
}

start();
