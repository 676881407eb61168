// Loaded before a Node program: its TCP and TLS sockets become streams that the host connects, if it agrees to.
// Nothing here confines: the kernel refuses every real socket.
"use strict";

const net = require("node:net");
const { Duplex } = require("node:stream");
const tls = require("node:tls");
const { PAYLOAD, frames, say } = require("./frames.cjs");

const WINDOW = 512 * 1024;
const listeners = new Map(); // by each connection's number
const awaited = new Set(); // the connections that keep the program running
let line;
let numbers = 0;

function keepRunning(number, wanted) {
  awaited[wanted && listeners.has(number) ? "add" : "delete"](number);
  line[awaited.size ? "ref" : "unref"]();
}

function failure(payload, address, port) {
  const [code, ...reason] = String(payload).split(" ");
  return Object.assign(new Error(reason.join(" ") || code), { code, syscall: "connect", address, port });
}

/** Make a `net.Socket` that has no handle into a connection's stream. */
function carry(socket, host, port) {
  const number = ++numbers;
  let [room, unacknowledged, writing, ended] = [0, 0, null, false];
  const flush = () => {
    while (writing?.data.length && room) {
      const part = writing.data.subarray(0, Math.min(room, PAYLOAD));
      say("D", number, part);
      [room, writing.data] = [room - part.length, writing.data.subarray(part.length)];
    }
    if (!writing || writing.data.length || socket.connecting) return;
    const { done } = writing;
    writing = null;
    done();
  };
  const write = (data, done) => ((writing = { data, done }), socket._unrefTimer(), flush());
  const acknowledge = () => {
    if (unacknowledged < WINDOW / 4) return;
    const count = Buffer.alloc(4);
    count.writeUInt32BE(unacknowledged);
    say("A", number, count);
    unacknowledged = 0;
  };
  const { _destroy } = socket;
  Object.assign(socket, {
    connecting: true,
    _peername: { address: host, port, family: "IPv4" },
    _read: acknowledge,
    _write: (data, encoding, done) => write(Buffer.from(data, encoding), done),
    _writev: null,
    _final: (done) => write(Buffer.alloc(0), () => (say("E", number), done())),
    _destroy(error, done) {
      listeners.delete(number);
      keepRunning(number, false);
      say("X", number);
      _destroy.call(socket, error, done);
    },
    ref: () => (keepRunning(number, true), socket),
    unref: () => (keepRunning(number, false), socket),
  });
  Object.defineProperty(socket, "pending", { get: () => socket.connecting, configurable: true });
  listeners.set(number, (kind, payload) => {
    socket._unrefTimer();
    if (kind === "Y") {
      [socket.connecting, room] = [false, WINDOW];
      socket.emit("connect");
      socket.emit("ready");
    } else if (kind === "A") room += payload.readUInt32BE();
    else if (kind === "D") {
      unacknowledged += payload.length;
      if (socket.push(payload)) acknowledge();
    } else if (kind === "E") {
      ended = true;
      socket.push(null);
      socket.read(0);
      keepRunning(number, Boolean(writing));
    } else if (payload.length && !ended) socket.destroy(failure(payload, host, port));
    else if (writing) socket.destroy(failure("EPIPE", host, port));
    else keepRunning(number, false);
    flush();
  });
  keepRunning(number, true);
  say("O", number, Buffer.from(`${String(host).slice(0, 300)} ${port}`));
  return socket;
}

/** TLS would take a `net.Socket` for its handle, so it is given a plain stream in front of one. */
function plainStream(socket) {
  const stream = new Duplex({
    read: () => socket.resume(),
    write: (data, encoding, done) => socket.write(data, () => done()),
    final: (done) => socket.end(() => done()),
    destroy: (error, done) => (socket.destroy(), done(error)),
  });
  socket.on("data", (data) => stream.push(data) || socket.pause());
  socket.on("end", () => stream.push(null));
  return stream;
}

function provide() {
  const [plainConnect, plainSecure] = [net.Socket.prototype.connect, tls.connect];
  net.Socket.prototype.connect = function connect(...args) {
    const [options, connected] = Array.isArray(args[0]) ? args[0] : net._normalizeArgs(args);
    if (options.path) return plainConnect.apply(this, args);
    if (connected) this.once("connect", connected);
    return carry(this, options.host || "localhost", options.port);
  };
  tls.connect = function connect(...args) {
    const [first, secured] = net._normalizeArgs(args);
    const options = Object.assign({}, first, ...args.slice(1, 3).filter((one) => typeof one === "object"));
    if (options.path || (options.socket && !options.socket._peername)) return plainSecure(...args);
    const socket = options.socket ?? net.connect({ host: options.host, port: options.port });
    const host = options.host ?? socket._peername.address;
    const secure = plainSecure({ ...options, host, socket: plainStream(socket) }, secured ?? undefined);
    socket.on("error", (error) => secure.destroy(error));
    if (options.timeout) secure.setTimeout(options.timeout);
    return Object.assign(secure, { ref: () => (socket.ref(), secure), unref: () => (socket.unref(), secure) });
  };
  require("node:module").syncBuiltinESMExports();
}

// A worker thread or a child of the program loads this file too, and has no line to the host.
if (process.env.CAPABILITY_TUNNEL) {
  line = new net.Socket({ fd: Number(process.env.CAPABILITY_TUNNEL), readable: true, writable: false }).unref();
  line.on("data", frames((kind, number, payload) => listeners.get(number)?.(kind, payload)));
  delete process.env.CAPABILITY_TUNNEL;
  provide();
}
