// Runs and caches CommonJS modules. The native functions resolve and compile the files.
const { assign, create, getOwnPropertyDescriptor, getOwnPropertyNames } = builtIns.Object;
const { isArray } = builtIns.Array;
const cache = create(null);
let main;

function createModule(file, parent) {
  return { id: file, filename: file, path: native.parentDirectory(file), exports: {}, loaded: false, parent };
}

/** Creates the `require` of `file`. A global script gets a placeholder `module`: a child without a parent would appear to be the main module. */
function requireFor(file, module = createModule(file, null)) {
  const resolve = (specifier) => native.resolve(specifier, file), files = create(null);
  function require(specifier) {
    // Resolutions are cached, so that a `require` in a hot function does not search the disk each time.
    if (!(specifier in files && files[specifier] in cache)) files[specifier] = resolve(specifier);
    return load(files[specifier], undefined, false, module);
  }
  return assign(require, { cache, main, resolve });
}

/** Loads `file` and returns its exports. `body` is the compiled file, if the caller already has it. */
function load(file, body, isMain, parent) {
  if (file.startsWith("node:")) return native.module(file);
  if (file in cache) return cache[file].exports;
  const module = (cache[file] = createModule(file, parent));
  if (isMain) main = assign(module, { id: ".", parent: null });
  module.require = requireFor(file, module);
  try {
    if (file.toLowerCase().endsWith(".json")) module.exports = native.readJson(file);
    else (body ?? native.compile(file)).call(module.exports, module.exports, module.require, module, file, module.path);
    module.loaded = true;
  } finally {
    if (!module.loaded) delete cache[file];
  }
  return module.exports;
}

/** A non-enumerable property is also an export, unless it is an accessor or one that every function or array has. */
function isExport(exports, key) {
  const property = getOwnPropertyDescriptor(exports, key) ?? {};
  const isIntrinsic = typeof exports === "function"
    ? ["arguments", "caller", "length", "name", "prototype"].includes(key)
    : isArray(exports) && key === "length";
  return property.enumerable || ("value" in property && !isIntrinsic);
}

/** Loads `file`, and returns the exports that an `import` of it sees. */
function exportsOf(file, body) {
  const exports = load(file, body);
  const named = create(null), isObject = typeof exports === "function" || (typeof exports === "object" && exports !== null);
  for (const key of isObject ? getOwnPropertyNames(exports) : []) {
    try {
      if (isExport(exports, key)) named[key] = exports[key];
    } catch {
      // A getter that throws must not fail importers that do not use its export.
      named[key] = undefined;
    }
  }
  return assign(named, { default: exports });
}

const deferExports = (file, body) => () => exportsOf(file, body);

return { deferExports, exportsOf, load, requireFor };
