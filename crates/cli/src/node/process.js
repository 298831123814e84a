// Implements node:process.
const { BigInt, Math, Number, Object, Proxy, Reflect, TypeError, asEnvironment, now, queueMicrotask } = builtIns;
const [system, architecture, pid, version] = native.system(), terminals = native.terminals(), argv = native.arguments();

function createOutputStream(fd) {
  let brokenPipeError;
  function write(data, ...rest) {
    const isEncoded = typeof data === "string" && typeof rest[0] === "string", callback = rest.at(-1);
    try {
      native.write(fd, isEncoded ? native.buffers().encode(data, rest[0]) : data);
    } catch (error) {
      if (error.code !== "EPIPE") throw error;
      // As in node, the running code continues, and the first broken pipe is then an uncaught error.
      if (!brokenPipeError) builtIns.setImmediate(() => { throw error; });
      brokenPipeError ??= error;
    }
    if (typeof callback === "function") queueMicrotask(brokenPipeError ? () => callback(brokenPipeError) : callback);
    return !brokenPipeError;
  }
  return { fd, isTTY: terminals[fd], write };
}

function hrtime([seconds, nanoseconds] = [0, 0]) {
  const elapsed = Number(hrtime.bigint()) - seconds * 1e9 - nanoseconds;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}
hrtime.bigint = () => BigInt(Math.round(now() * 1e6));

// Converts the values of `process.env` to strings. Assignments also reach the `defineProperty` trap.
const stringifyingHandler = {
  __proto__: null,
  defineProperty: (variables, name, property) =>
    Reflect.defineProperty(variables, name, "value" in property ? { ...property, value: `${property.value}` } : property),
};

let exitCode;

function setExitCode(code) {
  const number = typeof code === "string" && code !== "" ? Number(code) : code;
  if (code != null && !Number.isInteger(number)) throw new TypeError(`The exit code must be an integer, not ${code}`);
  exitCode = code == null ? undefined : number | 0;
}

const process = {
  argv,
  execPath: argv[0],
  env: asEnvironment(new Proxy(Object.fromEntries(native.environment()), stringifyingHandler)),
  platform: system === "macos" ? "darwin" : system,
  arch: { x86_64: "x64", aarch64: "arm64" }[architecture] ?? architecture,
  pid,
  versions: { propfan: version },
  get exitCode() { return exitCode; },
  set exitCode(code) { setExitCode(code); },
  stdin: { fd: 0, isTTY: terminals[0] },
  stdout: createOutputStream(1),
  stderr: createOutputStream(2),
  exit(status = exitCode) {
    setExitCode(status);
    native.exit(exitCode ?? 0);
  },
  cwd: native.cwd,
  chdir: native.chdir,
  hrtime,
  uptime: () => now() / 1000,
  memoryUsage: () => ({ heapUsed: native.heapSize() }),
  nextTick: (callback, ...rest) => queueMicrotask(() => callback(...rest)),
};
return process;
