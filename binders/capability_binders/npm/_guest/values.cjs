// Boundary data to JavaScript values and back.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { types } = require("node:util");

const { stringify } = JSON;
const LEVELS = 100;
const SCRATCH = process.cwd();
const PRIVATE_FIELD = /\bthis\.#[\w$]+(?![\w$(])/;
let files = 0;

/** A value can't be written as boundary data. */
class NoForm extends Error {}

/** A value is longer than the host will take. */
class TooLarge extends Error {}

const isObject = (value) => value !== null && (typeof value === "object" || typeof value === "function");

function isPlain(value) {
  const parent = Object.getPrototypeOf(value);
  return parent === null || Object.getPrototypeOf(parent) === null;
}

/** Whether an instance's only form is its raw fields, which are seldom the answer if it has methods to ask. */
const isInternal = (value) =>
  typeof value.toJSON !== "function" && !isSequence(value) && !types.isMap(value) && !types.isRegExp(value);

const isBinary = (data) =>
  typeof (data?.$bytes?.path ?? data?.$bytes) === "string" && Object.keys(data).every((key) => key === "$bytes" || key === "$file");

/** The path at which the host has mounted a file. Bytes are first written to a folder of their own. */
function place(file, folder = `in${files++}`) {
  if (file.$bytes.path) return file.$bytes.path;
  const name = path.basename(file.$file ?? "").replace(/^\.+$/, "") || "input";
  const target = path.join(SCRATCH, folder, name);
  fs.mkdirSync(path.dirname(target), { recursive: true });
  fs.writeFileSync(target, Buffer.from(file.$bytes, "base64"));
  return target;
}

/** A new value for boundary data. `toFile` writes a file and gives its path. */
function decode(data, toFile = place) {
  if (Array.isArray(data)) return data.map((item) => decode(item, toFile));
  if (!isObject(data)) return data;
  if (isBinary(data)) return "$file" in data ? toFile(data) : bytes(data);
  const keys = Object.keys(data);
  if (keys.length === 1 && keys[0] === "$float") return Number(String(data.$float).replace(/inf$/i, "Infinity"));
  return Object.fromEntries(keys.map((key) => [key, decode(data[key], toFile)]));
}

/** Small Buffers share one pool, which a package that reads `.buffer` would take for its input. */
function bytes(data) {
  if (data.$bytes.path) return Buffer.from(new Uint8Array(fs.readFileSync(data.$bytes.path)).buffer);
  return Buffer.from(new Uint8Array(Buffer.from(data.$bytes, "base64")).buffer);
}

/** The name of a value's class. */
function typeName(value) {
  if (!isObject(value)) return value === null ? "null" : typeof value;
  return String(value.constructor?.name || "Object");
}

/** A value as JSON text of about `chars` characters at most, so an endless iterator ends. Throws NoForm or TooLarge. */
function encode(root, chars) {
  let left = chars;

  const spend = (text) => {
    if ((left -= text.length + 1) < 0) throw new TooLarge();
    return text;
  };

  function write(value, depth) {
    if (depth > LEVELS) throw new NoForm(`a value that is circular or nested more than ${LEVELS} levels deep`);
    if (!isObject(value)) return spend(scalar(value));
    if (types.isAnyArrayBuffer(value)) return write(new Uint8Array(value), depth);
    if (types.isDataView(value)) return write(Buffer.from(value.buffer, value.byteOffset, value.byteLength), depth);
    if (types.isUint8Array(value)) return spend(`{"$bytes":"${Buffer.from(value).toString("base64")}"}`);
    if (types.isBoxedPrimitive(value)) return write(value.valueOf(), depth + 1);
    if (types.isRegExp(value)) return write(String(value), depth);
    if (types.isDate(value) && Number.isNaN(+value)) throw new NoForm("an invalid date");
    if (typeof value === "function" || types.isPromise(value)) throw new NoForm(`a value of type ${typeName(value)}`);
    if (typeof value.toJSON === "function") {
      const simpler = value.toJSON();
      if (simpler !== value) return write(simpler, depth + 1);
    }
    if (types.isMap(value)) return record([...value], depth);
    if (isSequence(value)) return `${spend("[")}${Array.from(value, (item) => write(item, depth + 1)).join(",")}]`;
    const fields = Object.entries(value);
    const data = fields.filter(([, item]) => item !== undefined && typeof item !== "function");
    const hollow = isPlain(value) ? fields.some(([, item]) => typeof item === "function") : true;
    if (hollow && !data.length) throw new NoForm(`a value of type ${typeName(value)}`);
    const hidden = isPlain(value) ? undefined : hiddenPart(value);
    if (hidden) throw new NoForm(`a value of type ${typeName(value)}, whose fields leave out ${hidden}`);
    return record(data, depth);
  }

  function record(entries, depth) {
    const names = entries.map(([key]) => write(key, depth + 1)).map((name) => (name[0] === '"' ? name : stringify(name)));
    if (new Set(names).size < names.length) throw new NoForm("a Map whose keys are the same once written as text");
    const members = entries.map(([, item], at) => `${names[at]}:${write(item, depth + 1)}`);
    return `${spend("{")}${members.join(",")}}`;
  }

  return write(root, 0);
}

/** What an instance holds or offers beyond its enumerable fields, if anything. */
function hiddenPart(value) {
  if (typeof value[Symbol.iterator] === "function") return "its items";
  for (let holder = value; Object.getPrototypeOf(holder) !== null; holder = Object.getPrototypeOf(holder)) {
    for (const key of Reflect.ownKeys(holder)) {
      const { get, value: item, enumerable } = Object.getOwnPropertyDescriptor(holder, key);
      const named = typeof key === "string";
      if (key === "constructor" && typeof item === "function") {
        if (PRIVATE_FIELD.test(Function.prototype.toString.call(item))) return "its private fields";
      } else if (holder === value) {
        if (!(named && enumerable) && (get || (item !== undefined && typeof item !== "function"))) return String(key);
      } else if (named && get && !Object.hasOwn(value, key)) return key;
    }
  }
  return undefined;
}

function isSequence(value) {
  if (Array.isArray(value) || types.isTypedArray(value) || types.isSet(value)) return true;
  return typeof value[Symbol.iterator] === "function" && (typeof value.next === "function" || isClosed(value));
}

/** Whether an object has no public field. */
const isClosed = (value) => Object.keys(value).every((key) => key.startsWith("_"));

function scalar(value) {
  if (typeof value === "symbol") throw new NoForm("a value of type symbol");
  if (typeof value === "bigint") return String(value);
  if (typeof value === "string" && /\p{Surrogate}/u.test(value)) throw new NoForm("text that is not valid Unicode");
  if (typeof value !== "number") return stringify(value ?? null);
  if (!Number.isFinite(value)) return `{"$float":"${String(value).toLowerCase().replace("inity", "")}"}`;
  // Written as an integer, a double this large would claim digits that it doesn't have.
  return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : stringify(value);
}

module.exports = {
  ...{ NoForm, TooLarge, SCRATCH, bytes, decode, encode, place, typeName },
  ...{ isBinary, isInternal, isObject, isPlain },
};
