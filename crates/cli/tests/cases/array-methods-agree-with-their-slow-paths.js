// Each method runs on a dense array and on a proxy of a copy, which takes no fast path. Both must end up alike.
let seed = 7;
const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
const pick = (list) => list[below(list.length)];
const pools = [[0, 1, 2, 10, -3], [0, -0, 1.5, NaN, 2], [1, 1.5, "1", "b", undefined, null, NaN, 1n, [2, [3]]]];
const show = (value) =>
  Array.isArray(value)
    ? `[${Array.from({ length: value.length }, (_, i) => (i in value ? show(value[i]) : "hole"))}]`
    : Object.is(value, -0) ? "-0" : typeof value + String(value);

const position = () => pick([undefined, below(50) - 25, below(6)]);
const item = () => pick(pick(pools));
const items = () => Array.from({ length: pick([0, 1, 2, 30]) }, item);
const byText = (a, b) => String(a).length - String(b).length;
const methods = Object.entries({
  at: () => [position()], concat: () => [items(), item(), [, 1]], copyWithin: () => [position(), position(), position()],
  fill: () => [item(), position(), position()], filter: () => [Boolean], flat: () => [below(3)],
  flatMap: () => [(x) => [x, [x]]], includes: () => [item(), position()], indexOf: () => [item(), position()],
  join: () => ["-"], lastIndexOf: () => [item(), position()], map: () => [(x, i) => (i % 3 ? x : i / 2)], pop: () => [],
  push: items, reverse: () => [], shift: () => [], slice: () => [position(), position()],
  sort: () => [pick([undefined, byText])], splice: () => [position(), position(), ...items()], toReversed: () => [],
  toSorted: () => [byText], toSpliced: () => [position(), position(), ...items()], unshift: items,
});

let checked = 0;
for (let round = 0; round < 40; round++) {
  const pool = pick(pools), dense = Array.from({ length: below(40) }, () => pick(pool));
  if (below(2)) delete dense[below(40)];
  const slow = new Proxy(dense.slice(), {});
  for (let step = 0; step < 20; step++, checked++) {
    const [name, makeArguments] = pick(methods), list = makeArguments();
    const [fast, general] = [dense, slow].map((array) => show([array[name](...list), array, [...array]]));
    if (fast !== general) throw new Error(`${name}(${show(list)}): ${fast} but ${general}`);
  }
}
console.log(checked);
