// A call's working folder, and handing over what was written there. capability/_sandbox/transfer.py receives it.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const channel = require("./channel.cjs");
const { SCRATCH } = require("./values.cjs");

const PIECE_BYTES = 1 << 20;
let entered = 0;

/** Move to a new, empty folder. Inputs, HOME and TMPDIR are outside it. */
function enter() {
  const folder = path.join(SCRATCH, `work${entered++ || ""}`);
  fs.mkdirSync(folder);
  process.chdir(folder);
  return folder;
}

/** The relative name of each file in a folder and below it. */
function names(folder, prefix = "") {
  const found = fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const inner = path.join(folder, entry.name);
    if (entry.isDirectory()) return names(inner, `${prefix}${entry.name}/`);
    return fs.statSync(inner, { throwIfNoEntry: false })?.isFile() ? [prefix + entry.name] : [];
  });
  return found.sort();
}

/** Write each file to the channel: a line with `#`, its name and its size, and then just so many bytes. */
function send(folder, wanted) {
  const piece = Buffer.allocUnsafe(wanted.length && PIECE_BYTES);
  for (const name of wanted) {
    const file = fs.openSync(path.join(folder, name), "r");
    let left = fs.fstatSync(file).size;
    channel.send(`#${JSON.stringify([name, left])}`);
    while (left) {
      const count = fs.readSync(file, piece, 0, Math.min(left, PIECE_BYTES)) || process.reallyExit(1);
      channel.write(piece.subarray(0, count));
      left -= count;
    }
    fs.closeSync(file);
  }
}

module.exports = { enter, names, send };
