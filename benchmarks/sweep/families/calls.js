const { list, integers } = require("../inputs.js");

const owner = { x: 1 }, three = [1, 2, 3], adders = list(16, k => new Function("x", `return x + ${k}`));
function add(a, b) { return this.x + a + b; }
function sum() { let s = 0; for (let i = 0; i < arguments.length; i++) s += arguments[i]; return s; }
function forward(a, b) { return add.apply(this, arguments); }
function forwardStrictly() { "use strict"; return add.apply(this, arguments); }
function aliased(a) { arguments[0] = a + 1; return a; }
function sliced() { return Array.prototype.slice.call(arguments, 1); }
function optional(a, b) { return arguments.length > 1 ? arguments[1] : a; }
const rest = (a, ...others) => others, spreadOn = (...all) => add.call(owner, ...all);
const defaults = (a, b = 2, { c = 3 } = {}) => a + b + c, bound = add.bind(owner, 1);
const fibonacci = n => n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
const compose = (f, g) => x => f(g(x)), composed = adders.reduce(compose);

exports.fixed = {
  recursion: i => fibonacci(8 + (i & 1)),
  megamorphic: i => adders[i & 15](i),
  composed: i => composed(i),
  "closure-arrow": i => () => i,
  "closure-function": i => function named() { return i; },
  "closure-counter"(i) { let n = i; const counter = { up: () => ++n, get: () => n }; counter.up(); return counter; },
  "closure-in-loop"(i) { const made = []; for (let j = 0; j < 4; j++) made.push(() => i + j); return made[i & 3](); },
  call: i => add.call(owner, i, 2),
  apply: i => add.apply(owner, [i, 2]),
  bind: i => add.bind(owner, i),
  "bind-and-call": i => add.bind(owner, i)(2),
  bound: i => bound(i),
  arguments: i => sum(i, 2, 3),
  "arguments-forward": i => forward.call(owner, i, 2),
  "arguments-forward-strict": i => forwardStrictly.call(owner, i, 2),
  "arguments-aliased": i => aliased(i),
  "arguments-slice": i => sliced(1, i, 3),
  "arguments-optional": i => optional(i) + optional(1, i),
  rest: i => rest(1, i, 3),
  "rest-forward": i => spreadOn(i, 2),
  spread: i => sum(...three) + i,
  "spread-mixed": i => sum(i, ...three, 4),
  defaults: i => defaults(i),
  optional: i => owner.missing?.(i) ?? adders[0]?.(i),
  "name-length": i => adders[i & 15].name.length + adders[i & 15].length,
  toString: i => adders[i & 15].toString().length,
  "function-property"(i) { const f = () => i; f.tag = i; return f; },
};

exports.sized = {
  "apply-long": n => { const a = integers(n); return () => Math.max.apply(null, a); },
  "spread-long": n => { const a = integers(n); return () => sum(...a); },
  "push-spread": n => { const a = integers(n); return () => { const b = []; b.push(...a); return b; }; },
};
