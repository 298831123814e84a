// The REPL's completion, its `_` variable, and the export of module variables as globals.
const { Math, Object, Reflect, Set, Symbol, SyntaxError, globalThis } = builtIns;
const NAME = /[\p{ID_Start}$_][\p{ID_Continue}$]*/gu, MISSING = Symbol();
const evaluateGlobally = eval, inputNames = new Set();
let lastResult;

function tryEvaluate(evaluate, name) {
  try {
    return evaluate(name);
  } catch {
    return MISSING;
  }
}

/** Exposes a module's variables as globals: each name in `text` whose value differs between the module and the global scope. */
function publish({ __reach: evaluateInModule, default: value }, text) {
  for (const name of new Set(text.match(NAME))) {
    const moduleValue = ["arguments", "this", "async"].includes(name) ? MISSING : tryEvaluate((name) => evaluateInModule(`({ ${name} }).${name}`), name);
    if (moduleValue === MISSING || Object.is(moduleValue, tryEvaluate(evaluateGlobally, name))) continue;
    const set = (value) => evaluateInModule(`${name} = arguments[1]`, value);
    Reflect.defineProperty(globalThis, name, { get: () => evaluateInModule(name), set, configurable: true });
    if (!Object.is(moduleValue, evaluateGlobally(name))) throw new SyntaxError(`Identifier '${name}' has already been declared`);
  }
  return value;
}

/** Returns the completions of `text`, a member expression such as `Math.ro`. */
function complete(text) {
  const dot = text.lastIndexOf("."), path = text.slice(0, Math.max(dot, 0)), names = [];
  if (dot < 0) names.push(...[...inputNames].filter((name) => tryEvaluate(evaluateGlobally, `({ ${name} })`) !== MISSING));
  for (let object = dot < 0 ? globalThis : evaluateGlobally(path); object != null; object = Object.getPrototypeOf(object)) {
    if (!(object.length > 1000)) names.push(...Object.getOwnPropertyNames(object));
  }
  return [...new Set(names)].filter((name) => name.startsWith(text.slice(dot + 1)) && name.match(NAME)?.[0] === name).sort();
}

/** Sets `_` to `value`, and records the names in `text` for completion: `let` and `const` create no global properties. */
function remember(value, text) {
  lastResult = value;
  for (const name of text.match(NAME) ?? []) inputNames.add(name);
}

const replace = (value) => Object.defineProperty(globalThis, "_", { value, writable: true });
if (!("_" in globalThis)) Object.defineProperty(globalThis, "_", { get: () => lastResult, set: replace, configurable: true });

return { complete, publish, remember };
