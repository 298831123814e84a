var testResult = "the promises never settled";
const { Module, Instance, Memory, Table, Global, Tag, Exception, CompileError, LinkError, RuntimeError } = WebAssembly;

function same(actual, expected) {
  const show = (value) => (Array.isArray(value) ? `[${value.map(show)}]` : `${typeof value} ${String(value)}`);
  const equal = Array.isArray(expected) ? show(actual) === show(expected) : Object.is(actual, expected);
  if (!equal) throw new Error(`${show(actual)} is not ${show(expected)}\n${new Error().stack}`);
}

function thrown(run) {
  try {
    run();
  } catch (error) {
    return error;
  }
  throw new Error(`${run} did not throw`);
}

const throws = (type, run) => same(`${run}: ${thrown(run).constructor.name}`, `${run}: ${type.name}`);

// The shape of the namespace.
same(Object.keys(WebAssembly), ["compile", "validate", "instantiate", "JSTag"]);
same(Object.keys(Table.prototype), ["length", "grow", "get", "set"]);
same(String(new Memory({ initial: 0 })), "[object WebAssembly.Memory]");
same([new RuntimeError("a").message, LinkError("b") instanceof LinkError, new CompileError() instanceof Error], ["a", true, true]);
throws(TypeError, () => Memory({ initial: 0 }));

// Modules.
{
  const bytes = wat(`(module (import "a" "b" (global i32)) (memory (export "m") 0) (@custom "note" "xy"))`);
  const module = new Module(new DataView(bytes));
  same(Object.values(Module.imports(module)[0]), ["a", "b", "global"]);
  same(Object.values(Module.exports(module)[0]), ["m", "memory"]);
  same([...new Uint8Array(Module.customSections(module, "note")[0])], [120, 121]);
  same([WebAssembly.validate(bytes), WebAssembly.validate(bytes.slice(0, 12))], [true, false]);
  same(thrown(() => new Module(bytes.slice(0, 12))).message.includes("offset 0x"), true);
  same(thrown(() => new Module(wat(`(module (memory 1 1 shared))`))).message.includes("threads"), true);
  throws(CompileError, () => new Module(new Uint8Array()));
  throws(TypeError, () => new Module("bytes"));
  throws(TypeError, () => new Instance(module));
  throws(TypeError, () => new Instance(module, { a: 1 }));
  throws(LinkError, () => new Instance(module, { a: { b: 1n } }));
  throws(LinkError, () => new Instance(module, { a: { b: new Global({ value: "i32", mutable: true }) } }));
  same(Object.isFrozen(new Instance(module, { a: { b: 1 } }).exports), true);
}

// Values in both directions, in registers and beyond them.
{
  const types = "i32 i64 f32 f64 externref ".repeat(6);
  const gets = Array.from({ length: 30 }, (_, index) => `local.get ${index}`).join(" ");
  const { relay, narrow, vector } = load(
    `(module (import "js" "echo" (func $echo (param ${types}) (result ${types})))
       (func (export "relay") (param ${types}) (result ${types}) ${gets} call $echo)
       (func (export "narrow") (param i32 f32 i64) (result i32 f32 i64) local.get 0 local.get 1 local.get 2)
       (func (export "vector") (param v128)))`,
    { js: { *echo(...values) { yield* values; } } },
  );
  const values = Array.from({ length: 6 }, (_, round) => [-round - 1, -(2n ** 63n), 0.5, round / 3, `text ${round}`]).flat();
  for (let round = 0; round < 8; round++) same(relay(...values), values);
  same(narrow(2 ** 32 + 5, "0.1", 2n ** 64n - 1n), [5, Math.fround(0.1), -1n]);
  same([relay.name, relay.length], ["1", 30]);
  throws(TypeError, () => narrow(1, 1, 1));
  throws(TypeError, () => vector());
  throws(TypeError, () => new narrow());
}

// A NaN with any payload is canonicalized.
same(load(`(module (func (export "f") (result f64) (f64.const -nan:0xfffffffffffff)))`).f(), NaN);

// Memories.
{
  const memory = new Memory({ initial: 1, maximum: 4 });
  const { grow, read } = load(
    `(module (import "js" "memory" (memory 1))
       (func (export "grow") (result i32) (memory.grow (i32.const 1)))
       (func $peek (export "read") (param i32) (result i32) (i32.load8_u (local.get 0))))`,
    { js: { memory } },
  );
  const first = new Uint8Array(memory.buffer);
  first[7] = 42;
  same([read(7), grow(), first.length, memory.buffer.byteLength, read(65536)], [42, 1, 0, 2 << 16, 0]);
  throws(TypeError, () => memory.buffer.transfer());
  const tracking = new Uint8Array(memory.toResizableBuffer());
  same([memory.grow(1), tracking.length, tracking[7]], [2, 3 << 16, 42]);
  throws(RangeError, () => memory.buffer.resize((3 << 16) + 1));
  memory.buffer.resize(4 << 16);
  same([grow(), tracking.length], [-1, 4 << 16]);
  throws(RangeError, () => memory.grow(1));
  const trap = thrown(() => read(-1));
  same([trap instanceof RuntimeError, trap.stack.includes("at peek wasm-function[1]"), trap.stack.includes("test.js")], [true, true, true]);
  same(new Memory({ address: "i64", initial: 1n }).grow(2n), 1n);
  throws(RangeError, () => new Memory({ initial: 65537 }));
  throws(TypeError, () => new Memory({ initial: -1 }));
}

// Tables and globals.
{
  const [table, counter] = [new Table({ element: "anyfunc", initial: 1 }), new Global({ value: "i64", mutable: true }, 5n)];
  const exports = load(
    `(module (import "js" "table" (table 1 funcref)) (import "js" "counter" (global (mut i64))) (export "table" (table 0))
       (func (export "bump") (global.set 0 (i64.add (global.get 0) (i64.const 1))))
       (func (export "run") (param i32) (call_indirect (local.get 0))))`,
    { js: { table, counter } },
  );
  same([table.grow(1, exports.bump), table.get(0), table.get(1) === exports.bump, exports.table === table], [1, null, true, true]);
  counter.value = 10n;
  exports.run(1);
  same(counter.valueOf(), 11n);
  throws(RuntimeError, () => exports.run(0));
  throws(TypeError, () => table.set(0, () => {}));
  throws(RangeError, () => table.get(2));
  throws(TypeError, () => (new Global({ value: "f32" }).value = 1));
  same(new Table({ element: "externref", initial: 1 }).get(0), undefined);
}

// Exceptions cross in both directions; traps and stack overflow are never caught by WebAssembly.
{
  const tag = new Tag({ parameters: ["i32", "externref"] });
  let action;
  const { raise, classify, trap, recurse, unwrap } = load(
    `(module (import "js" "tag" (tag $own (param i32 externref))) (import "js" "any" (tag $js (param externref)))
       (import "js" "act" (func $act))
       (func (export "raise") (param externref) (throw $own (i32.const 7) (local.get 0)))
       (func (export "trap") unreachable)
       (func $recurse (export "recurse") (block (try_table (catch_all 0) (call $recurse))))
       (func (export "unwrap") (result externref) (try_table (catch $js 0) (call $act)) (ref.null extern))
       (func (export "classify") (result i32)
         (block $other (block $mine (result i32 externref) (try_table (catch $own $mine) (catch_all $other) (call $act)) (return (i32.const 0)))
           drop return)
         (i32.const -1)))`,
    { js: { tag, any: WebAssembly.JSTag, act: () => action() } },
  );
  const exception = thrown(() => raise("payload"));
  same([exception instanceof Exception, exception.is(tag), exception.getArg(tag, 0), exception.getArg(tag, 1)], [true, true, 7, "payload"]);
  for (const [value, expected] of [[exception, 7], [new Exception(tag, [9, null]), 9], [new Error(), -1], [undefined, -1]]) {
    action = () => { throw value; };
    same(classify(), expected);
  }
  action = () => { throw 2 ** 30; };
  same(unwrap(), 2 ** 30);
  action = () => { throw exception; };
  same(thrown(unwrap) === exception, true);
  action = trap;
  throws(RuntimeError, classify);
  throws(RangeError, recurse);
  action = () => action();
  same(classify(), -1);
}

// Structs are opaque and keep their identity; only small integers are i31.
{
  const { make, field, isI31, identity } = load(
    `(module (type $box (struct (field i32)))
       (func (export "make") (param i32) (result anyref) (struct.new $box (local.get 0)))
       (func (export "field") (param (ref $box)) (result i32) (struct.get $box 0 (local.get 0)))
       (func (export "identity") (param externref) (result anyref) (any.convert_extern (local.get 0)))
       (func (export "isI31") (param externref) (result i32) (ref.test (ref i31) (any.convert_extern (local.get 0)))))`,
  );
  const box = make(3);
  same([field(box), identity(box) === box, Object.getPrototypeOf(box), Object.isExtensible(box)], [3, true, null, false]);
  same([1, 0.5 * 4, -(2 ** 30), 2 ** 30, -0, 0.5, "1", box].map(isI31), [1, 1, 1, 0, 0, 0, 0, 0]);
  throws(TypeError, () => field({}));
  throws(TypeError, () => field(null));
}

// The string built-ins and constants.
{
  const options = { builtins: ["js-string"], importedStringConstants: "'" };
  const signatures = {
    concat: "(param externref externref) (result (ref extern))",
    codePointAt: "(param externref i32) (result i32)",
    fromCodePoint: "(param i32) (result (ref extern))",
    substring: "(param externref i32 i32) (result (ref extern))",
    compare: "(param externref externref) (result i32)",
    equals: "(param externref externref) (result i32)",
    intoCharCodeArray: "(param externref (ref null $units) i32) (result i32)",
    fromCharCodeArray: "(param (ref null $units) i32 i32) (result (ref extern))",
  };
  const imports = Object.entries(signatures).map(([name, type]) => `(func (export "${name}") (import "wasm:js-string" "${name}") ${type})`);
  const module = new Module(
    wat(`(module (type $units (array (mut i16))) ${imports.join("")} (global (export "hello") (import "'" "h\u{e9}llo") (ref extern))
           (func (export "units") (result anyref) (array.new_default $units (i32.const 4))))`),
    options,
  );
  const it = new Instance(module).exports;
  const units = it.units();
  same([Module.imports(module).length, it.concat(it.hello.value, "!"), it.substring("abc", 1, -1), it.substring("abc", 2, 1)], [0, "h\xe9llo!", "bc", ""]);
  same([it.codePointAt(it.fromCodePoint(0x1f600), 0), it.codePointAt("\u{1f600}", 1)], [0x1f600, 0xde00]);
  same([it.compare("a", "b"), it.compare("b", "b"), it.equals(null, null), it.equals("a", null)], [-1, 0, 1, 0]);
  same([it.intoCharCodeArray("x\u20ac", units, 2), it.fromCharCodeArray(units, 1, 4)], [2, "\0x\u20ac"]);
  for (const wrong of [() => it.concat(1, ""), () => it.codePointAt("a", 1), () => it.intoCharCodeArray("xy", units, 3)]) throws(RuntimeError, wrong);
  same(WebAssembly.validate(wat(`(module (import "wasm:js-string" "length" (func)))`), options), false);
}

// The first call and later calls, which use a stub, convert values identically in both directions.
{
  const object = {};
  const { make } = load(`(module (type $s (struct)) (func (export "make") (result anyref) (struct.new $s)))`);
  const [struct, numbers] = [make(), [0, -0, -7, 0.1, 2 ** 31, 2 ** 32 + 5, 16777217, NaN, -Infinity, "3", null, undefined, [4]]];
  const kinds = {
    i32: [numbers, (it) => it | 0],
    f32: [numbers, Math.fround],
    f64: [numbers, Number],
    i64: [[0n, -1n, 2n ** 63n, "5", true], (it) => BigInt.asIntN(64, it)],
    externref: [[...numbers, object, struct, make, new Map(), Symbol.iterator, 5n], (it) => it],
    anyref: [[null, 5, 0.5, struct, object], (it) => it],
    funcref: [[null, make], (it) => it],
  };
  for (const [type, [values, convert]] of Object.entries(kinds)) {
    let seen, reply;
    // Enough parameters that some pass through the transfer buffer.
    const [many, last] = [`(param ${`${type} `.repeat(10)}) (result ${type})`, "(local.get 9)".repeat(10)];
    const { relay } = load(`(module (import "js" "f" (func ${many})) (func (export "relay") ${many} (call 0 ${last})))`, {
      js: { f: (...all) => ((seen = all), reply) },
    });
    for (const value of [...values, ...values]) {
      reply = value;
      const result = relay(...Array(9).fill(values[0]), value);
      same([result, ...seen].map((it) => Object.is(it, convert(value))), Array(11).fill(true));
    }
  }

  let act = () => 1;
  const { add, strict, outer, nan } = load(
    `(module (import "js" "act" (func $act (result i32))) (func (export "add") (param i32 f64) (result f64) (local.get 1))
       (func (export "strict") (param (ref extern))) (func (export "outer") (result i32) (call $act))
       (func (export "nan") (result f64) (f64.reinterpret_i64 (i64.const -1))))`,
    { js: { act: () => act() } },
  );
  const traces = [0, 1, 2].map(function caller() {
    const order = [];
    same([add(1), add({ valueOf: () => order.push(1) }, { valueOf: () => order.push(2) }), order, nan()], [NaN, 2, [1, 2], NaN]);
    for (const wrong of [() => add(1n, 0), () => add(0, Symbol()), () => strict(null)]) throws(TypeError, wrong);
    for (act of [() => 1n, () => null.field]) throws(TypeError, outer);
    act = outer;
    throws(RangeError, outer);
    act = () => null.field;
    return thrown(outer).stack;
  });
  same([new Set(traces).size, traces[0].includes("caller")], [1, true]);
}

// A bulk operation uses the right memory after a call returns and after it throws.
{
  const { memory, fill } = load(
    `(module (import "js" "fail" (func $fail)) (memory (export "memory") 1)
       (func (export "fill") (param i32 i32)
         (block (try_table (catch_all 0) (call $fail)) (memory.fill (local.get 0) (i32.const 1) (local.get 1)) return)
         (memory.fill (local.get 0) (i32.const 2) (local.get 1))))`,
    { js: { fail: () => null.field } },
  );
  fill(1, 2);
  same([...new Uint8Array(memory.buffer, 0, 4)], [0, 2, 2, 0]);
}

// An instance that only its own running frames still refer to outlives its trap.
for (let round = 0; round < 40; round++) {
  const table = new Table({ element: "anyfunc", initial: 1 });
  const head = `(module (import "js" "table" (table 1 funcref))`;
  load(`${head} (elem (i32.const 0) $outer) (func $outer (call $inner)) (func $inner (table.set (i32.const 0) (ref.null func)) unreachable))`, { js: { table } });
  throws(RuntimeError, load(`${head} (func (export "run") (call_indirect (i32.const 0))))`, { js: { table } }).run);
}

// Promises.
(async () => {
  const order = [];
  const bytes = wat(`(module (import "js" "start" (func $start)) (start $start))`);
  const imports = { js: { start: () => order.push("start") } };
  const pending = WebAssembly.instantiate(bytes, imports);
  order.push("caller");
  const { module, instance } = await pending;
  same([order, module instanceof Module, instance instanceof Instance], [["caller", "start"], true, true]);
  same((await WebAssembly.instantiate(await WebAssembly.compile(bytes), imports)) instanceof Instance, true);
  const failures = [WebAssembly.compile(bytes.slice(1)), WebAssembly.instantiate(1), WebAssembly.instantiate(module, { js: {} })];
  same((await Promise.allSettled(failures)).map(({ reason }) => reason.name), ["CompileError", "TypeError", "LinkError"]);
})().then(() => (testResult = "passed"), (error) => (testResult = String(error)));
