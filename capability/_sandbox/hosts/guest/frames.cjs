// The frames that ../tunnel.py describes.
"use strict";

const { writeSync } = require("node:fs");

const MARK = Buffer.from("\0\xffcap\xfe\x01\0", "latin1");
const HEADER = 9;
const PAYLOAD = 4096 - MARK.length - HEADER; // a pipe keeps a write of this size whole
const pause = new Int32Array(new SharedArrayBuffer(4));

/** A listener for data, which calls `take` with each frame. */
function frames(take) {
  let heard = Buffer.alloc(0);
  return (data) => {
    heard = Buffer.concat([heard, data]);
    for (let end; heard.length >= HEADER && heard.length >= (end = HEADER + heard.readUInt32BE(5)); ) {
      const whole = heard.subarray(0, end);
      heard = heard.subarray(end);
      take(String.fromCharCode(whole[0]), whole.readUInt32BE(1), whole.subarray(HEADER), whole);
    }
  };
}

/** Send the host a frame of at most PAYLOAD bytes. */
function say(kind, number, payload = Buffer.alloc(0)) {
  const header = Buffer.alloc(HEADER, kind);
  header.writeUInt32BE(number, 1);
  header.writeUInt32BE(payload.length, 5);
  for (;;) {
    try {
      return writeSync(2, Buffer.concat([MARK, header, payload]));
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
      Atomics.wait(pause, 0, 0, 1);
    }
  }
}

module.exports = { PAYLOAD, frames, say };
