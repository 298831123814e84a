// rounds: 1 300
// Evaluates and differentiates formulas through a class hierarchy.
class Constant { constructor(value) { this.value = value; } at() { return this.value; } slope() { return ZERO; } }
class Variable { at(x) { return x; } slope() { return ONE; } }
class Binary { constructor(left, right) { this.left = left; this.right = right; } }
class Sum extends Binary { at(x) { return this.left.at(x) + this.right.at(x); } slope() { return new Sum(this.left.slope(), this.right.slope()); } }
class Product extends Binary {
  at(x) { return this.left.at(x) * this.right.at(x); }
  slope() { return new Sum(new Product(this.left.slope(), this.right), new Product(this.left, this.right.slope())); }
}
class Negation { #inner; constructor(inner) { this.#inner = inner; } at(x) { return -this.#inner.at(x); } slope() { return new Negation(this.#inner.slope()); } }
const ZERO = new Constant(0), ONE = new Constant(1);
const grow = (depth, n) => depth === 0 ? (n % 3 ? new Variable() : new Constant(n % 5 / 4))
  : n % 7 === 0 ? new Negation(grow(depth - 1, n + 1)) : new (n % 2 ? Sum : Product)(grow(depth - 1, n * 3 + 1), grow(depth - 1, n * 5 + 2));
let total = 0;
for (let round = 0; round < ROUNDS * 50; round++) {
  const slope = grow(6, round % 50).slope();
  for (let x = 0; x < 0.8; x += 0.1) total += slope.at(x) % 3;
}
console.log(total.toFixed(4));
