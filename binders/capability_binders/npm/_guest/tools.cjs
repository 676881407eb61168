// `capability/script` as a script imports it. capability/_run/script_tools.py answers its requests.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const channel = require("./channel.cjs");
const values = require("./values.cjs");

const NAMES = ["CallError", "call", "callAll", "newId", "now"];
const SHOWN_FAILURES = 3;
let run, waited;
let ids = 0;

/** A call failed or was refused. From `callAll`, `outcomes` has each input's result, or else its CallError. */
class CallError extends Error {
  constructor({ code, message }, outcomes = []) {
    super(`${code}: ${message}`);
    Object.assign(this, { name: "CallError", code, outcomes });
  }
}

/** A tool's result, or with `whole` an object of its `result`, `content`, `notes` and `receiptId`. */
async function call(id, input, { whole = false } = {}) {
  const [outcome] = outcomesOf(id, [input], whole);
  if (outcome instanceof CallError) throw outcome;
  return outcome;
}

/** One tool's result for each input, in order, under one approval. It rejects once all have ended. */
async function callAll(id, inputs, { whole = false } = {}) {
  if (typeof inputs === "string" || !inputs?.[Symbol.iterator]) throw new TypeError("callAll takes an array of inputs");
  const outcomes = outcomesOf(id, [...inputs], whole);
  const failed = [...outcomes.entries()].filter(([, one]) => one instanceof CallError);
  if (!failed.length) return outcomes;
  const first = failed.slice(0, SHOWN_FAILURES).map(([at, one]) => `inputs[${at}]: ${one.message.slice(0, 250)}`);
  const message = `${failed.length} of ${outcomes.length} calls of ${id} failed. ${first.join("; ")}`;
  throw new CallError({ code: failed[0][1].code, message }, outcomes);
}

/** When the run first started. It is the same throughout a run, and when the run is resumed. */
const now = () => new Date(run.startedAt);

/** A new UUID. A run that is resumed gets the same ones again, in the same order. */
function newId() {
  const { createHash, randomUUID } = require("node:crypto");
  if (!run.seed) return randomUUID();
  const hex = createHash("sha256").update(`${run.seed} ${ids++}`).digest("hex");
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");
}

function outcomesOf(id, inputs, whole) {
  if (typeof id !== "string") throw new TypeError("a tool's id is text, as in 'shop/list_orders'");
  if (!run.seed) {
    const message = `'${id}' is not among the script's tools (it has none). List it in the header, under [tool.capability].`;
    throw new CallError({ code: "UNDECLARED_TOOL", message });
  }
  const question = `{"tool":${JSON.stringify(id)},"inputs":${encoded(id, inputs)},"whole":${Boolean(whole)}}`;
  const asked = performance.now();
  channel.send(`{"question":${question}}`);
  const answer = channel.receive();
  waited(performance.now() - asked);
  if (answer.error) throw new CallError(answer.error, inputs.map(() => new CallError(answer.error)));
  return answer.outcomes.map(({ error, result, content = [], notes = [], receiptId = null }) =>
    error ? new CallError(error) : values.decode(whole ? { result, content, notes, receiptId } : result, values.bytes),
  );
}

function encoded(id, inputs) {
  try {
    return values.encode(inputs.map((input) => input ?? {}), run.chars);
  } catch (error) {
    if (error instanceof values.TooLarge) throw new CallError({ code: "TOO_LARGE", message: `The inputs for ${id} are too large.` });
    if (!(error instanceof values.NoForm)) throw error;
    throw new CallError({ code: "INVALID_INPUT", message: `An input for ${id} holds ${error.message}, which has no JSON form.` });
  }
}

/** Numbers from 0 up to 1 that the seed decides, by SplitMix64. */
function seeded(seed) {
  let state = BigInt(`0x${seed.slice(0, 16)}`);
  const wrap = (number) => BigInt.asUintN(64, number);
  return function random() {
    let mixed = (state = wrap(state + 0x9e3779b97f4a7c15n));
    mixed = wrap((mixed ^ (mixed >> 30n)) * 0xbf58476d1ce4e5b9n);
    mixed = wrap((mixed ^ (mixed >> 27n)) * 0x94d049bb133111ebn);
    return Number((mixed ^ (mixed >> 31n)) >> 11n) / 2 ** 53;
  };
}

/** Make this module `capability/script` for a script in `folder`. `onWait` is told how long each request took. */
function provide(request, folder, onWait) {
  run = { ...request, startedAt: request.startedAt ?? Date.now() };
  waited = onWait;
  if (run.seed) Math.random = seeded(run.seed);
  const own = path.join(folder, "node_modules", "capability");
  fs.mkdirSync(own, { recursive: true });
  fs.writeFileSync(path.join(own, "package.json"), '{"exports":{"./script":"./script.cjs"}}');
  // Node finds the names that `import` can take only where each is assigned by itself.
  const lines = NAMES.map((name) => `exports.${name} = require(${JSON.stringify(__filename)}).${name};\n`);
  fs.writeFileSync(path.join(own, "script.cjs"), lines.join(""));
}

module.exports = { CallError, call, callAll, newId, now, provide };
