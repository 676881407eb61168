// A sandboxed process that becomes a package's command. Arguments: the command's file, and its own.
"use strict";

process.argv.splice(1, 1);
require("./reading.cjs").readInTurn();
require("node:module").runMain();
