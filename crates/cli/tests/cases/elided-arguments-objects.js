// Hot functions that only read or forward their arguments, until a late deoptimization or a new use needs the real object.
function sum() {
  let total = 0;
  for (let i = 0; i < arguments.length; i++) total += arguments[i];
  return total;
}
function second(first, ...rest) { return rest[1] ?? rest.length + first; }
function forward() { return sum.apply(this, arguments); }
function spread(...all) { return sum(...all); }
function late() {
  const alias = arguments;
  if (arguments[0] === 'change') alias[1] = 'changed';
  return arguments[1] + ':' + (alias === arguments);
}
const all = [sum, second, forward, spread, late];
let checksum = 0;
for (let i = 0; i < 30000; i++) checksum += String(all[i % 5](...[i, 1, 2, 3].slice(0, i % 4 + 1))).length;
console.log(checksum);
for (const list of [[], [0.5, 'x'], ['change', 1], [1, 2, null]]) console.log(all.map((f) => f(...list)).join(' '));
Array.prototype[1] = 'inherited';
console.log(second(1, 2));
