// Applies the JSON of `surefloor export --to json`. To test it: node apply_steps.mjs steps.json
import { deepStrictEqual } from "node:assert";
import { readFileSync } from "node:fs";

const review = (reason) => ({ floor: 0, decision: "review", reason });
const SPACES = /^[\p{White_Space}\x1c-\x1f]+|[\p{White_Space}\x1c-\x1f]+$/gu;
const DATE = /^(.{10})(?:[ t](\d\d:\d\d)(?:(:\d\d)(?:\.\d+)?)?(?:z| utc|([+-])([01]\d)(?::?([0-5]\d))?)?)?$/;
const LONG = 1e15;
// Files before version 3 have no `cells`.
const OLD_CELLS = {
  missing: ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "inf", "-inf"],
  characters: {},
  numbers: { ".": "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]+)?$" },
};
const UNREADABLE = Symbol();

// A group or a prediction as text. It is empty if the value is missing, blank, NaN or infinite.
function spelled(value) {
  if (typeof value === "number" && !Number.isFinite(value)) return "";
  const text = String(value ?? "").replace(SPACES, "");
  return text === "NaT" ? "" : text.normalize("NFC");
}

export function decide(steps, given) {
  if (steps.format === "surefloor cascade") return decideInTurn(steps, given);
  if (steps.version > 3) throw new Error(`this program cannot read version ${steps.version}`);
  const row = recoded(steps, given);
  if (steps.required.some((name) => !spelled(row[name]))) return review("bad value");
  const [score, prediction] = steps.outputs ? fromOutputs(steps.outputs, row) : [fromScores(steps, row)];
  if (!Number.isFinite(score)) return review("bad value");
  const key = steps.keys.map((name) => (name === null ? prediction : spelled(row[name])));
  const groups = steps.curves ?? steps.groups;
  const group = groups.find((curve) => curve.key.every((texts, i) => texts.includes(key[i])));
  if (!group) return review("unseen group");
  const step = group.steps.findLast(({ from }) => from <= score);
  const stopped = gate(steps, step, (column) => (column === null ? prediction : row[column]));
  if (stopped) return review(stopped);
  const beyond = ({ column, range: [low, high] }) => row[column] < (low ?? -Infinity) || row[column] > (high ?? Infinity);
  // Before version 3, such a row kept its floor.
  if (steps.scores?.some(beyond)) return { ...review("out of range"), floor: steps.version < 3 ? step.floor : 0 };
  // For outputs and risk scores, the floor is for this prediction and no other.
  const decision = step.reason ? "review" : "accept";
  return { floor: step.floor, decision, reason: step.reason, prediction: step.prediction ?? prediction };
}

// The answer of the first stage that does not pass the row on.
function decideInTurn({ version, stages }, given) {
  if (version > 1) throw new Error(`this program cannot read version ${version}`);
  for (const [place, { model, steps, passes_on }] of stages.entries()) {
    const row = recoded(steps, given);
    const score = row[steps.score];
    const answer = decide(steps, given);
    if (answer.reason === "bad value") {
      const waits = place > 0 && (given[steps.score] ?? null) === null;
      return { ...review(waits ? "next model" : "bad value"), model };
    }
    const inGroup = (key) => key.every((texts, i) => texts.includes(spelled(row[steps.keys[i]])));
    if (!passes_on.some(({ key, from, below }) => inGroup(key) && from <= score && score < below)) {
      return { ...answer, model };
    }
  }
}

// The reason for which a row gets floor 0 whatever its score, if there is one.
function gate(steps, step, value) {
  const cells = new Map((steps.context ?? []).map((type) => [type.column, readContext(steps, type, value(type.column))]));
  const inside = (place) => steps.segments[place].every((condition) => meets(steps, cells.get(condition.column), condition));
  if (step.segments?.some(inside)) return "weak segment";
  if ([...cells.values()].some((cell) => cell.bad)) return "bad value";
  if (!steps.predictions) return "";
  const { column, weak, known } = steps.predictions;
  const text = spelled(value(column));
  if (weak.includes(text)) return "weak class";
  if (known) return known.includes(text) ? "" : "uncovered prediction";
  // Any other prediction is accepted, so a weak one must not pass in another spelling.
  const meaning = (label) => readCell(steps, label).number ?? readCell(steps, label).seconds ?? label;
  return column !== null && weak.map(meaning).includes(meaning(text)) ? "weak class" : "";
}

// The row after the fit's --recode.
function recoded(steps, given) {
  const numbers = steps.outputs?.columns ?? steps.scores?.map(({ column }) => column) ?? [steps.score];
  const row = { ...given };
  for (const [name, pairs] of Object.entries(steps.recode ?? {})) {
    const text = String(row[name]).replace(SPACES, "") === "NaT" ? "NaT" : spelled(row[name]);
    const { number } = readCell(steps, text);
    if (Object.hasOwn(pairs, text)) {
      row[name] = numbers.includes(name) ? readCell(steps, pairs[text]).number : pairs[text];
    } else if (number !== undefined && Object.keys(pairs).some((old) => readCell(steps, old).number === number)) {
      // A listed number in a spelling that is not listed must not pass unchanged.
      if (!steps.required.includes(name)) row[name] = UNREADABLE;
    }
  }
  return row;
}

// One score, or the ranking of several. It is not finite if the row is bad.
function fromScores({ score, scores }, row) {
  if (!scores) return row[score];
  if (!scores.every(({ column }) => Number.isFinite(row[column]))) return NaN;
  if (!scores[0].pieces) return row[scores[0].column];
  let sum = 0;
  for (const { column, pieces } of scores) {
    const place = pieces.findLastIndex(([from]) => from <= row[column]);
    const [from, value, rise] = pieces[place];
    sum += rise ? value + rise * ((row[column] - from) / (pieces[place + 1][0] - from)) : value;
  }
  return sum;
}

// A cell of a context column, read by that column's type.
function readContext(steps, { kinds, words = [], decimal, grouped, long_codes, whole }, value) {
  const cell = readCell(steps, value, decimal, grouped);
  if (value !== UNREADABLE && words.includes(spelled(value).toLowerCase())) {
    return { kind: "text", text: spelled(value).toLowerCase() };
  }
  if (long_codes && Math.abs(cell.number) >= LONG) {
    // Whole numbers of 16 digits or more are codes. As a double, one may have lost its last digits.
    const isCode = typeof value === "string" && /^-?\d+$/.test(spelled(value));
    return isCode ? { kind: "text", text: spelled(value), bad: !kinds.includes("text") } : { ...cell, bad: true };
  }
  const strayFraction = whole && cell.kind === "number" && !Number.isInteger(cell.number);
  return { ...cell, bad: cell.bad || strayFraction || !kinds.includes(cell.kind) };
}

// The number that a text spells with this decimal mark, or NaN.
function readNumber({ characters, numbers }, text, mark) {
  const plain = [...text].map((character) => characters[character] ?? character).join("");
  if (!numbers[mark] || !new RegExp(numbers[mark]).test(plain)) return NaN;
  const bare = plain.replace(mark === "." ? /[ ',]/g : /[ '.]/g, "");
  return Number(bare.replace(",", ".").replace("%", "e-2"));
}

// A cell with no kind is a bad value.
function readCell(steps, value, decimal = ".", grouped = true) {
  if (value === UNREADABLE) return {};
  if (Number.isFinite(value)) return { kind: "number", number: value };
  if (value instanceof Date) value = value.toJSON();
  const grammar = steps.cells ?? OLD_CELLS;
  const text = spelled(value).toLowerCase();
  if (grammar.missing.includes(text)) return { kind: "missing" };
  if (text === "true" || text === "false") return { kind: "number", number: Number(text === "true") };
  const usual = readNumber(grammar, text, decimal);
  const other = readNumber(grammar, text, decimal === "." ? "," : ".");
  // 1,234 has two readings. Its mark separates thousands only if the fit saw it do so.
  if (Math.abs(usual) > Math.abs(other) && !grouped) return { kind: "number", number: other, bad: true };
  const number = [usual, other].find(Number.isFinite);
  if (number !== undefined) return { kind: "number", number };
  if (!/^\d{4}-\d\d-\d\d/.test(text)) return { kind: "text", text };
  const [, day, time = "00:00", second = ":00", sign, hours = 0, minutes = 0] = DATE.exec(text) ?? [];
  const moment = new Date(`${day}T${time}${second}Z`);
  if (!moment.toJSON()?.startsWith(day) || day < "0001") return {};
  const offset = (sign === "-" ? -60 : 60) * (60 * hours + Number(minutes));
  return { kind: "date", seconds: moment / 1000 - offset };
}

function meets(steps, cell, { kind, value, word, low, high }) {
  if (cell.kind !== kind) return false;
  if (kind === "missing") return true;
  if (word) return cell.text.split(/[^\p{L}\p{M}\p{N}]+/u).includes(word);
  if (kind === "text") return cell.text === spelled(value).toLowerCase();
  if (value !== null) return cell.number === readCell(steps, value).number;
  const number = cell.number ?? cell.seconds;
  return number >= (low ?? -Infinity) && number < (high ?? Infinity);
}

// Only for a certificate on probabilities or logits. The score is NaN if the row is bad.
function fromOutputs({ kind, columns, classes, prediction, sum_within, top_within }, row) {
  let values = columns.map((name) => (typeof row[name] === "number" ? row[name] : NaN));
  if (values.length === 1) values = [kind === "proba" ? 1 - values[0] : 0, values[0]];
  const top = values.reduce((a, b) => Math.max(a, b));
  const given = (texts) => texts.includes(spelled(row[prediction]));
  const place = prediction === null ? values.indexOf(top) : classes.findIndex(given);
  const parts = kind === "proba" ? values : values.map((value) => Math.exp(value - top));
  const sum = parts.reduce((a, b) => a + b);
  const proper = Math.abs(sum - 1) <= sum_within && values.every((value) => value >= -0.001);
  if (place < 0 || !(kind === "proba" ? proper : Math.abs(top) <= top_within)) return [NaN];
  return [kind === "proba" ? parts[place] : parts[place] / sum, classes[place][0]];
}

if (process.argv[1]?.endsWith("apply_steps.mjs")) {
  const steps = JSON.parse(readFileSync(process.argv[2], "utf8"));
  for (const { row, ...expected } of steps.tests) {
    const found = decide(steps, row);
    for (const name in expected) deepStrictEqual(found[name], expected[name]);
  }
  console.log(`${steps.tests.length} tests passed`);
}
