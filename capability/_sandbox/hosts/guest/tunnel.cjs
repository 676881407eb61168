// Runs inside the sandbox: start a Node program whose sockets have a way to its hosts. ../tunnel.py has the frames.
// Node can't put another file in place of its stdin, so this process stays to sort what arrives there.
// Arguments: the file of trusted authorities, and then the program's command line.
"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { frames } = require("./frames.cjs");

const [authorities, ...words] = process.argv.slice(2);
const env = { ...process.env, NODE_EXTRA_CA_CERTS: authorities, CAPABILITY_TUNNEL: "3" };
const stdio = ["pipe", "inherit", "inherit", "pipe"];
const program = spawn(process.execPath, ["--require", `${__dirname}/sockets.cjs`, ...words], { env, stdio });

for (const stream of [program.stdin, program.stdio[3]]) stream.on("error", () => {});
program.on("exit", (status, signal) => process.exit(status ?? 128 + constants.signals[signal]));
process.stdin.on("end", () => process.exit(0));
process.stdin.on(
  "data",
  frames((kind, number, payload, whole) => {
    if (kind !== "I") program.stdio[3].write(whole);
    else if (payload.length) program.stdin.write(payload);
    else program.stdin.end();
  }),
);
