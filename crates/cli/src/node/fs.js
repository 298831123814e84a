// Implements the basic synchronous functions of node:fs.
const { Array, ArrayBuffer, BigInt, Date, Math, Number, Object, RangeError, TypeError, Uint8Array } = builtIns;
const COPYFILE_EXCL = 1, COPYFILE_FICLONE = 2;

const normalizeOptions = (options) => (typeof options === "string" ? { encoding: options } : (options ?? {}));
const isUtf8 = (encoding) => !encoding || encoding === "utf8" || encoding.toLowerCase().replace("-", "") === "utf8";

function throwInvalidValue(name, value) {
  throw Object.assign(new TypeError(`The ${name} cannot be ${value}`), { code: "ERR_INVALID_ARG_VALUE" });
}

function throwInvalidType(name, expected, value) {
  throw Object.assign(new TypeError(`The ${name} must be ${expected}, not ${typeof value}`), { code: "ERR_INVALID_ARG_TYPE" });
}

/** Reads a boolean option. Any other type is an error, since a string such as "false" would count as true. */
function getFlag(options, name) {
  const value = options?.[name] ?? false;
  return typeof value === "boolean" ? value : throwInvalidType(`option ${name}`, "a boolean", value);
}

function toPath(path) {
  if (typeof path === "string") return path;
  if (path instanceof Uint8Array) return native.utf8Text(path);
  if (path?.protocol !== "file:") throwInvalidType("path", "a string or a file URL", path);
  return path.hostname || /%2f/i.test(path.pathname) ? throwInvalidValue("path", path.href) : builtIns.decodeURIComponent(path.pathname);
}

function parseMode(mode) {
  const bits = typeof mode === "string" && /^[0-7]+$/.test(mode) ? Number(`0o${mode}`) : mode;
  return bits >>> 0 === bits ? bits : throwInvalidValue("mode", mode);
}

function requireUtf8Names(options) {
  const { encoding } = normalizeOptions(options);
  if (!isUtf8(encoding)) throwInvalidValue("encoding of names", encoding);
}

function requireDescriptor(descriptor, ...allowed) {
  if (!allowed.includes(descriptor)) throw new TypeError(`The file descriptor must be ${allowed.join(" or ")}, not ${descriptor}`);
  return descriptor;
}

function requireNoPosition(position) {
  if (position != null && Number(position) !== -1) throwInvalidValue("position in a standard stream", position);
}

/** A string to be written as UTF-8 is returned unchanged, which saves a copy. */
function encodeData(data, encoding) {
  if (typeof data === "string") return isUtf8(encoding) ? data : native.buffers().encode(data, encoding);
  return ArrayBuffer.isView(data) ? data : throwInvalidType("data", "a string, a typed array or a DataView", data);
}

/** Returns the bytes of `view` that `range` selects: offset, length and position, as three arguments or as one object. */
function sliceView(view, ...range) {
  if (!ArrayBuffer.isView(view)) throwInvalidType("buffer", "a typed array or a DataView", view);
  const named = Object(range[0]) === range[0] ? range[0] : { offset: range[0], length: range[1], position: range[2] };
  const offset = named.offset ?? 0, length = named.length ?? view.byteLength - offset;
  requireNoPosition(named.position);
  if (!(Number.isInteger(offset) && offset >= 0 && length >= 0 && offset + length <= view.byteLength)) {
    throw new RangeError(`A buffer of ${view.byteLength} bytes does not have ${length} at offset ${offset}`);
  }
  return new Uint8Array(view.buffer, view.byteOffset + offset, length);
}

class Entry {
  #kind;

  constructor(kind, fields) {
    this.#kind = kind;
    Object.assign(this, fields);
  }

  isFile() { return this.#kind === "file"; }
  isDirectory() { return this.#kind === "directory"; }
  isSymbolicLink() { return this.#kind === "link"; }
}

function stat(path, options, followsLinks) {
  try {
    const [kind, size, mtimeMs] = native.stat(toPath(path), followsLinks);
    if (!options?.bigint) return new Entry(kind, { size, mtimeMs, mtime: new Date(Math.round(mtimeMs)) });
    return new Entry(kind, { size: BigInt(size), mtimeMs: BigInt(Math.floor(mtimeMs)), mtime: new Date(mtimeMs) });
  } catch (error) {
    if (options?.throwIfNoEntry !== false || !["ENOENT", "ENOTDIR"].includes(error.code)) throw error;
  }
}

function write(file, data, options, defaultFlag) {
  const { encoding, flag, mode } = normalizeOptions(options), flush = getFlag(options, "flush"), bytes = encodeData(data, encoding);
  if (typeof file === "number") return native.write(requireDescriptor(file, 1, 2), bytes);
  native.writeFile(toPath(file), bytes, `${flag ?? defaultFlag}`, parseMode(mode ?? 0o666), flush);
}

function* listEntries(directory, recursive, prefix = "") {
  for (const [name, kind] of native.list(directory)) {
    yield { relative: prefix + name, entry: new Entry(kind, { name, parentPath: directory }) };
    if (recursive && kind === "directory") yield* listEntries(`${directory}/${name}`, recursive, `${prefix}${name}/`);
  }
}

return {
  constants: { COPYFILE_EXCL, COPYFILE_FICLONE },
  readFileSync(file, options) {
    if (typeof file === "number") requireDescriptor(file, 0);
    const { encoding, flag } = normalizeOptions(options), bytes = native.readFile(file === 0 ? undefined : toPath(file), `${flag ?? "r"}`);
    if (!encoding) return new (native.buffers().Buffer)(bytes.buffer);
    return isUtf8(encoding) ? native.utf8Text(bytes) : native.buffers().decode(bytes, encoding);
  },
  readSync(descriptor, buffer, ...range) {
    requireDescriptor(descriptor, 0);
    return native.readInput(sliceView(buffer, ...range));
  },
  writeSync(descriptor, data, ...rest) {
    if (typeof data === "string") requireNoPosition(rest[0]);
    return native.write(requireDescriptor(descriptor, 1, 2), typeof data === "string" ? encodeData(data, rest[1]) : sliceView(data, ...rest));
  },
  writeFileSync: (file, data, options) => void write(file, data, options, "w"),
  appendFileSync: (file, data, options) => void write(file, data, options, "a"),
  statSync: (path, options) => stat(path, options, true),
  lstatSync: (path, options) => stat(path, options, false),
  existsSync(path) {
    try {
      return stat(path, undefined, true) !== undefined;
    } catch {
      return false;
    }
  },
  readdirSync(path, options) {
    requireUtf8Names(options);
    return Array.from(listEntries(toPath(path), getFlag(options, "recursive")), ({ relative, entry }) => (options?.withFileTypes ? entry : relative));
  },
  mkdirSync(path, options) {
    const { mode } = Object(options) === options ? options : { mode: options };
    return native.makeDirectory(toPath(path), parseMode(mode ?? 0o777), getFlag(options, "recursive")) ?? undefined;
  },
  rmdirSync: (path, options) => (options?.recursive ? throwInvalidValue("removal by rmdirSync", "recursive") : native.removeDirectory(toPath(path))),
  unlinkSync: (path) => native.removeFile(toPath(path)),
  rmSync(path, options) {
    const recursive = getFlag(options, "recursive"), stats = stat(path, { throwIfNoEntry: !getFlag(options, "force") }, false);
    if (stats) (recursive && stats.isDirectory() ? native.removeTree : native.removeFile)(toPath(path));
  },
  renameSync: (from, to) => native.rename(toPath(from), toPath(to)),
  copyFileSync(from, to, mode) {
    const flags = parseMode(mode ?? 0);
    // `COPYFILE_FICLONE` is only a hint, so an ordinary copy satisfies it.
    if (flags > (COPYFILE_EXCL | COPYFILE_FICLONE)) throwInvalidValue("mode", mode);
    native.copy(toPath(from), toPath(to), (flags & COPYFILE_EXCL) !== 0);
  },
  realpathSync(path, options) {
    requireUtf8Names(options);
    return native.realPath(toPath(path));
  },
};
