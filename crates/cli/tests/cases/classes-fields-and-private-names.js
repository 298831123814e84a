function show(what, run) {
  try { console.log(what + ": " + run()); } catch (error) { console.log(what + ": throws " + error.name); }
}

show("order of evaluation", () => {
  const log = [], note = (what, value = what) => (log.push(what), value);
  class Base { constructor() { note("base"); } }
  class Derived extends note("heritage", Base) {
    [note("key")] = note("field");
    static [note("static key")] = note("static field");
    static { note("block"); }
    constructor() { note("before"); (() => super())(); note("after"); }
  }
  new Derived();
  return log;
});
show("each evaluation has its own private names", () => {
  const make = () => class { #x = 1; #m() {} static has(o) { return [#x in o, #m in o]; } };
  const [A, B] = [make(), make()];
  return [A.has(new A()), B.has(new A())];
});
show("private accessors", () => new class { #v = 1; get #a() { return this.#v; } set #a(v) { this.#v = v * 2; } r = (this.#a++, this.#a); }().r);
show("a private method is not writable", () => new class { #m() {} x = this.#m = 1; });
show("an inner class has no outer fields", () => {
  class Outer extends Object { x = 1; constructor() { super(); this.inner = new class extends Object { constructor() { super(); } }; } }
  return Object.keys(new Outer().inner).length;
});
show("a bad result cannot be caught inside", () => new class extends Object { constructor() { try { return 1; } catch { return {}; } } });
show("super follows the home object", () => {
  const object = { __proto__: { name: () => "old" }, name() { return eval("super.name()"); } };
  Object.setPrototypeOf(object, { name: () => "new" });
  return { name: object.name }.name();
});
show("names", () => {
  const key = Symbol("s"), C = class { static a = () => {}; static [key] = class {}; static #p = function () {}; static p = this.#p; static get [1 + 1]() {} };
  return [C.name, C.a.name, C[key].name, C.p.name, Object.getOwnPropertyDescriptor(C, 2).get.name];
});
