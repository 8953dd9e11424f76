// Applies the JSON of `surefloor export --to json`. To test it: node apply_steps.mjs steps.json
import { deepStrictEqual } from "node:assert";
import { readFileSync } from "node:fs";

const review = (reason) => ({ floor: 0, decision: "review", reason });
const SPACES = /^[\p{White_Space}\x1c-\x1f]+|[\p{White_Space}\x1c-\x1f]+$/gu;

// A group or a prediction as text. It is empty if the value is missing, blank, NaN or infinite.
function spelled(value) {
  if (typeof value === "number" && !Number.isFinite(value)) return "";
  const text = String(value ?? "").replace(SPACES, "");
  return text === "NaT" ? "" : text.normalize("NFC");
}

export function decide(steps, row) {
  if (steps.required.some((name) => !spelled(row[name]))) return review("bad value");
  const [score, prediction] = steps.outputs ? fromOutputs(steps.outputs, row) : [row[steps.score]];
  if (!Number.isFinite(score)) return review("bad value");
  const key = steps.keys.map((name) => (name === null ? prediction : spelled(row[name])));
  const group = steps.groups.find((one) => one.key.every((texts, i) => texts.includes(key[i])));
  if (!group) return review("unseen group");
  const { floor, reason, ...step } = group.steps.findLast((one) => one.from <= score);
  // For outputs and risk scores, the floor is for this prediction and no other.
  const decision = reason ? "review" : "accept";
  return { floor, decision, reason, prediction: step.prediction ?? prediction };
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
