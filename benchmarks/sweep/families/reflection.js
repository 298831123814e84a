const { integers, records, dictionary } = require("../inputs.js");

const row = records(1)[0], add = (a, b) => a + b;
class Point { constructor(x) { this.x = x; } }
const handler = {
  get: (target, key, receiver) => Reflect.get(target, key, receiver),
  set: (target, key, value, receiver) => Reflect.set(target, key, value, receiver),
  has: (target, key) => key in target,
  ownKeys: target => Reflect.ownKeys(target),
  deleteProperty: (target, key) => delete target[key],
  apply: (target, self, all) => target(...all),
  construct: (target, all) => new target(...all),
};
const trapped = new Proxy({ a: 1, b: 2 }, handler), bare = new Proxy({ a: 1 }, {}), called = new Proxy(add, handler), built = new Proxy(Point, handler);

exports.fixed = {
  "Proxy-new": i => new Proxy({ a: i }, handler).a,
  "Proxy-get": i => trapped.a + i,
  "Proxy-set": i => trapped.b = i,
  "Proxy-has": () => "a" in trapped,
  "Proxy-delete": () => delete trapped.absent,
  "Proxy-keys": () => Object.keys(trapped),
  "Proxy-without-traps": i => bare.a + i,
  "Proxy-apply": i => called(i, 1),
  "Proxy-construct": i => new built(i),
  "Reflect-get": i => Reflect.get(row, i & 1 ? "id" : "name"),
  "Reflect-set": i => Reflect.set(row, "score", i),
  "Reflect-has": i => Reflect.has(row, i & 1 ? "id" : "absent"),
  "Reflect-ownKeys": () => Reflect.ownKeys(row),
  "Reflect-apply": i => Reflect.apply(add, null, [i, 1]),
  "Reflect-construct": i => Reflect.construct(Point, [i]),
};

exports.sized = {
  "Proxy-array-map": n => { const a = new Proxy(integers(n), handler); return () => a.map(x => x + 1); },
  "Proxy-many-keys": n => { const o = new Proxy(dictionary(n), handler); return () => Object.keys(o); },
};
