// Preloaded with --require, this makes Node behave in the ways that have stopped us on Windows and on musl:
// a folder cannot be synced, nor can a file that is open only for reading, and libsodium does not load.
const fs = require("node:fs");
const Module = require("node:module");

function refuseAsWindows(fd) {
  try {
    // Writing nothing fails just when the descriptor is not open for writing, which a folder's never is.
    fs.writeSync(fd, Buffer.alloc(0));
  } catch {
    throw Object.assign(new Error("EPERM: operation not permitted, fsync"), {
      code: "EPERM",
      syscall: "fsync",
    });
  }
}

const { fsyncSync } = fs;
fs.fsyncSync = (fd) => {
  refuseAsWindows(fd);
  fsyncSync(fd);
};

const { open } = fs.promises;
fs.promises.open = async (...args) => {
  const handle = await open(...args);
  return Object.assign(handle, { sync: async () => fs.fsyncSync(handle.fd) });
};

const { dlopen } = process;
process.dlopen = (module, path, ...rest) => {
  if (!path.includes("libsql")) throw new Error(`There is no build of ${path} for this system.`);
  return dlopen(module, path, ...rest);
};
Module.syncBuiltinESMExports();
