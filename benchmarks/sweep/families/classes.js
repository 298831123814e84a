const { list } = require("../inputs.js");

class Point {
  static made = 0;
  constructor(x, y) { this.x = x; this.y = y; }
  get sum() { return this.x + this.y; }
  set sum(value) { this.x = value - this.y; }
  norm() { return this.x * 2; }
  static of(x) { return new this(x, 0); }
}
class Labelled extends Point {
  label = "point";
  constructor(x) { super(x, 1); }
  norm() { return super.norm() + 1; }
}
class Implicit extends Labelled {}
class Secret {
  #value;
  constructor(value) { this.#value = value; }
  #double() { return this.#value * 2; }
  read() { return this.#double(); }
  static is(x) { return #value in x; }
}
class Handlers { onClick = () => this.x; x = 1; }
class Stack extends Array {}
class Registry extends Map {}
function Old(x) { this.x = x; }
function Older(x) { Old.call(this, x); this.y = 2; }
Older.prototype = Object.create(Old.prototype);
const kinds = list(16, k => class extends Point { constructor(x) { super(x, k); } });
const instances = kinds.map((Kind, k) => new Kind(k)), point = new Point(1, 2), labelled = new Labelled(1), secret = new Secret(2);

exports.fixed = {
  new: i => new Point(i, 2),
  "new-derived": i => new Labelled(i),
  "new-implicit": i => new Implicit(i),
  "new-private": i => new Secret(i),
  "new-arrow-field": () => new Handlers(),
  "new-function": i => new Older(i),
  "new-spread": i => new Point(...[i, 2]),
  "new-megamorphic": i => new kinds[i & 15](i),
  "extends-Array"(i) { const s = new Stack(); s.push(i); return s; },
  "extends-Map": i => new Registry().set(i, 1),
  static: i => Point.of(i + Point.made),
  accessors(i) { point.sum = i; return point.sum; },
  "accessor-megamorphic": i => instances[i & 15].sum,
  "super-method": i => labelled.norm() + i,
  "private-method": i => secret.read() + i,
  "private-in": i => Secret.is(i & 1 ? secret : point),
  instanceof: i => (i & 1 ? labelled : secret) instanceof Point,
  "instanceof-megamorphic": i => instances[i & 15] instanceof kinds[i >> 1 & 15],
  define: i => new (class extends Point { a() {} b() {} get c() { return 1; } static d() {} })(i, 1),
  "define-function"(i) { function Made() { this.x = i; } Made.prototype.m = function () { return this.x; }; return new Made().m(); },
};
