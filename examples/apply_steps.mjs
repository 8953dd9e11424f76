// Applies the JSON of `surefloor export --to json`. To test it: node apply_steps.mjs steps.json
import { deepStrictEqual } from "node:assert";
import { readFileSync } from "node:fs";

const review = (reason) => ({ floor: 0, decision: "review", reason });
const SPACES = /^[\p{White_Space}\x1c-\x1f]+|[\p{White_Space}\x1c-\x1f]+$/gu;
const GAPS = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "inf", "-inf"];
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/;
const DATE = /^(.{10})(?:[ t](\d\d:\d\d)(?:(:\d\d)(?:\.\d+)?)?(?:z| utc|([+-])([01]\d)(?::?([0-5]\d))?)?)?$/;
const UNREADABLE = Symbol();

// A group or a prediction as text. It is empty if the value is missing, blank, NaN or infinite.
function spelled(value) {
  if (typeof value === "number" && !Number.isFinite(value)) return "";
  const text = String(value ?? "").replace(SPACES, "");
  return text === "NaT" ? "" : text.normalize("NFC");
}

export function decide(steps, given) {
  if (steps.version > 2) throw new Error(`this program cannot read version ${steps.version}`);
  const row = recoded(steps, given);
  if (steps.required.some((name) => !spelled(row[name]))) return review("bad value");
  const [score, prediction] = steps.outputs ? fromOutputs(steps.outputs, row) : [fromScores(steps, row)];
  if (!Number.isFinite(score)) return review("bad value");
  const key = steps.keys.map((name) => (name === null ? prediction : spelled(row[name])));
  const groups = steps.curves ?? steps.groups;
  const group = groups.find((one) => one.key.every((texts, i) => texts.includes(key[i])));
  if (!group) return review("unseen group");
  const step = group.steps.findLast((one) => one.from <= score);
  const cell = (column) => readCell(column === null ? prediction : row[column]);
  const inside = (place) => steps.segments[place].every((one) => meets(cell(one.column), one));
  if (step.segments?.some(inside)) return review("weak segment");
  if (steps.context?.some((one) => !one.kinds.includes(cell(one.column).kind))) return review("bad value");
  const beyond = ({ column, range: [low, high] }) => row[column] < (low ?? -Infinity) || row[column] > (high ?? Infinity);
  const reason = steps.scores?.some(beyond) ? "out of range" : step.reason;
  // For outputs and risk scores, the floor is for this prediction and no other.
  const decision = reason ? "review" : "accept";
  return { floor: step.floor, decision, reason, prediction: step.prediction ?? prediction };
}

// The row after the fit's --recode.
function recoded(steps, given) {
  const numbers = steps.outputs?.columns ?? steps.scores?.map((one) => one.column) ?? [steps.score];
  const row = { ...given };
  for (const [name, pairs] of Object.entries(steps.recode ?? {})) {
    const text = spelled(row[name]);
    const { number } = readCell(text);
    if (Object.hasOwn(pairs, text)) {
      row[name] = numbers.includes(name) ? readCell(pairs[text]).number : pairs[text];
    } else if (number !== undefined && Object.keys(pairs).some((old) => readCell(old).number === number)) {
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

// Only for weak segments. A cell with no kind is a bad value.
function readCell(value) {
  if (value === UNREADABLE) return {};
  if (value instanceof Date) value = value.toJSON();
  const text = spelled(value).toLowerCase();
  if (GAPS.includes(text)) return { kind: "missing" };
  if (text === "true" || text === "false") return { kind: "number", number: Number(text === "true") };
  if (NUMBER.test(text) && Number.isFinite(Number(text))) return { kind: "number", number: Number(text) };
  if (!/^\d{4}-\d\d-\d\d/.test(text)) return { kind: "text", text };
  const [, day, time = "00:00", second = ":00", sign, hours = 0, minutes = 0] = DATE.exec(text) ?? [];
  const moment = new Date(`${day}T${time}${second}Z`);
  if (!moment.toJSON()?.startsWith(day) || day < "0001") return {};
  const offset = (sign === "-" ? -60 : 60) * (60 * hours + Number(minutes));
  return { kind: "date", seconds: moment / 1000 - offset };
}

function meets(cell, { kind, value, low, high }) {
  if (cell.kind !== kind) return false;
  if (kind === "missing") return true;
  if (kind === "text") return cell.text === spelled(value).toLowerCase();
  if (value !== null) return cell.number === readCell(value).number;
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
