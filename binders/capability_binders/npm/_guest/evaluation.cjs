// Running a plan's tree (capability/_plans/tree.py). Evaluation is a generator that yields each promise it waits for,
// so that its driver can put a time limit on every stretch in between.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { holder } = require("./exports.cjs");
const files = require("./files.cjs");
const values = require("./values.cjs");

const OPERATORS = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "%": (a, b) => a % b,
  "**": (a, b) => a ** b,
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "===": (a, b) => a === b,
  "!==": (a, b) => a !== b,
  "??": (a, b) => a ?? b,
  "!": (a) => !a,
};

/** The loaded namespaces, by the names that plans use. */
const modules = new Map([
  ["globalThis", { default: globalThis }],
  ["#operator", OPERATORS],
]);

/** One request's arguments. Each read gives a new copy, so that no trial sees what another did to them. */
class Evaluation {
  #request;
  #folder;
  #items = [];
  #folders = new Map();
  #out = null;
  awaited = false;

  /** `folder` is where the output path lies; if `out` ends in `/`, it is that path. */
  constructor(request, folder = path.join(values.SCRATCH, "out")) {
    this.#request = request;
    this.#folder = folder;
  }

  /** What a plan returns; or, if it is handed the output path, the name of the file or the names in the folder. */
  *run(tree) {
    this.#out = null;
    this.#items = [];
    this.awaited = false;
    const value = yield* this.#value(tree);
    if (!this.#out) return [value];
    const written = this.#out === this.#folder ? files.names(this.#folder) : [];
    if (written.length) return [written];
    const name = this.#out === this.#folder ? null : path.basename(this.#out);
    if (!name || !fs.existsSync(this.#out)) throw new Error(`the call did not write ${name ?? "a file"}`);
    return [null, name];
  }

  /** Like `run`, with a written file's content as the result. */
  *result(tree) {
    const [value, name] = yield* this.run(tree);
    return name ? fs.readFileSync(this.#out) : value;
  }

  *#value(node) {
    if ("call" in node) return yield* this.#call(node);
    if ("module" in node || "get" in node || "item" in node) {
      const [owner, key] = yield* this.#member(node);
      return owner[key];
    }
    if ("arg" in node) return this.#argument(node);
    if ("const" in node) return this.#decode(node.const);
    if ("list" in node || "tuple" in node) return yield* this.#sequence(node.list ?? node.tuple);
    if ("object" in node) return yield* this.#fields(node.object);
    if ("each" in node) return yield* this.#each(node);
    if ("it" in node) return this.#items.at(-1);
    if ("await" in node) return yield* this.#settled(yield* this.#value(node.await));
    if ("out" in node) return this.#output();
    throw new TypeError("only the arguments of a call or the items of a list can be spread");
  }

  /** An object and a key, kept apart so that a method is called on its owner. */
  *#member(node) {
    if ("item" in node) {
      const [owner, key] = [yield* this.#value(node.of), yield* this.#value(node.item)];
      return [owner, typeof key === "number" && key < 0 && owner?.at ? owner.length + key : key];
    }
    if ("get" in node) {
      if (node.of.path === "") return yield* this.#member({ module: node.of.module, path: node.get });
      return [yield* this.#value(node.of), node.get];
    }
    const names = (node.path || "default").split(".");
    let owner = holder(modules.get(node.module), names[0]);
    for (const name of names.slice(0, -1)) owner = owner[name];
    if (!(names.at(-1) in Object(owner))) throw new TypeError(`${node.module} exports no ${names.join(".")}`);
    return [owner, names.at(-1)];
  }

  *#call(node) {
    const isMember = ["module", "get", "item"].some((form) => form in node.call);
    const [owner, key] = isMember ? yield* this.#member(node.call) : [];
    const target = isMember ? owner[key] : yield* this.#value(node.call);
    if (typeof target !== "function") throw new TypeError(`${key ?? "the value"} is not a function`);
    const args = node.rest ? this.#decode(this.#request.args) : yield* this.#sequence(node.args ?? []);
    const options = node.rest ? this.#named() : yield* this.#fields(node.kwargs ?? {});
    if (node.named) Object.assign(options, yield* this.#value(node.named));
    if (node.named || Object.keys(options).length) args.push(options);
    const result = node.new ? Reflect.construct(target, args) : Reflect.apply(target, owner, args);
    this.awaited = typeof result?.then === "function";
    return yield* this.#settled(result);
  }

  *#settled(value) {
    if (typeof value?.then === "function") value = yield value;
    if (typeof value?.[Symbol.asyncIterator] !== "function" || typeof value.next !== "function") return value;
    const items = [];
    for (let step; !(step = yield value.next()).done; ) items.push(step.value);
    return items;
  }

  *#sequence(nodes) {
    let items = [];
    for (const node of nodes) {
      items = items.concat("spread" in node ? [...(yield* this.#value(node.spread))] : [yield* this.#value(node)]);
    }
    return items;
  }

  *#fields(nodes) {
    const entries = [];
    for (const [name, node] of Object.entries(nodes)) entries.push([name, yield* this.#value(node)]);
    return Object.fromEntries(entries);
  }

  *#each(node) {
    const results = [];
    for (const item of yield* this.#value(node.of)) {
      this.#items.push(item);
      results.push(yield* this.#value(node.each));
      this.#items.pop();
    }
    return results;
  }

  #argument(node) {
    const given = (typeof node.arg === "number" ? this.#request.args : this.#request.kwargs)[node.arg];
    if (node.as && values.isBinary(given)) return node.as === "file" ? this.#place(given) : values.bytes(given);
    return this.#decode(given);
  }

  #named() {
    return Object.fromEntries(Object.entries(this.#request.kwargs).map(([name, data]) => [name, this.#decode(data)]));
  }

  #decode(data) {
    return values.decode(data, (file) => this.#place(file));
  }

  #place(file) {
    if (!this.#folders.has(file)) this.#folders.set(file, `in${this.#folders.size}`);
    return values.place(file, this.#folders.get(file));
  }

  #output() {
    const out = this.#request.out ?? "out";
    const name = out.endsWith("/") ? "" : path.basename(out);
    this.#out = path.join(this.#folder, name);
    fs.mkdirSync(this.#folder, { recursive: true });
    for (const earlier of name ? [name] : files.names(this.#folder)) {
      fs.rmSync(path.join(this.#folder, earlier), { force: true });
    }
    return this.#out;
  }
}

module.exports = { Evaluation, modules };
