// Requests arrive as lines on stdin. Node can't move a descriptor, so replies share stdout with whatever a package
// writes there: each is a line that starts with the host's mark, and the host sets all others aside.
"use strict";

const { readSync, writeSync } = require("node:fs");

const { parse } = JSON;
const chunk = Buffer.allocUnsafe(65536);
const pause = new Int32Array(new SharedArrayBuffer(4));
let unread = Buffer.alloc(0);
let mark = "";

function patiently(transfer) {
  for (;;) {
    try {
      return transfer();
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
      Atomics.wait(pause, 0, 0, 2);
    }
  }
}

/** The next line, or null at the end. Reading `step` bytes at a time, 1 leaves the rest of stdin to others. */
function line(step = chunk.length) {
  const parts = [];
  let end;
  while ((end = unread.indexOf(10)) < 0) {
    parts.push(unread);
    const count = patiently(() => readSync(0, chunk, 0, step));
    if (!count) return null;
    unread = Buffer.from(chunk.subarray(0, count));
  }
  parts.push(unread.subarray(0, end));
  unread = unread.subarray(end + 1);
  return Buffer.concat(parts).toString();
}

/** The next message, or null at the end. The host writes an integer that a double can't hold as {mark: digits}. */
function receive() {
  const text = line();
  if (text === null) return null;
  const exact = (key, value) => (typeof value?.[mark] === "string" ? BigInt(value[mark]) : value);
  const message = parse(text, mark && text.includes(mark) ? exact : undefined);
  mark ||= message.mark;
  return message;
}

/** One message that is preceded by a line with its length, so that nothing after it is taken from stdin. */
function receiveOnly() {
  const message = Buffer.alloc(Number(line(1)));
  for (let at = 0, count = 1; count && at < message.length; at += count) {
    count = patiently(() => readSync(0, message, at, message.length - at));
  }
  return parse(message);
}

/** Send one reply, given as JSON text. */
function send(json) {
  write(Buffer.from(`\n${mark}${json}\n`));
}

/** Send bytes as they are. */
function write(data) {
  for (let at = 0; at < data.length; ) at += patiently(() => writeSync(1, data, at));
}

/** Give packages standard streams that lead nowhere. */
function detach() {
  const { Readable, Writable } = require("node:stream");
  const sink = () => new Writable({ write: (data, encoding, done) => done() });
  for (const [name, value] of Object.entries({ stdin: Readable.from([]), stdout: sink(), stderr: sink() })) {
    Object.defineProperty(process, name, { value, configurable: true });
  }
}

module.exports = { receive, receiveOnly, send, write, detach };
