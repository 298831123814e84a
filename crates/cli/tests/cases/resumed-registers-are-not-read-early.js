// While a function resumes, its registers hold anything until they are restored. No load through one may be hoisted.
var object = { p: 1, q: 2 }, fuel, steps = 0, b, c, d = 4;
function hasFuel() { return fuel-- > 0; }
function count(n) { var i = 0; return { [Symbol.iterator]() { return this; }, next() { steps++; return { done: i >= n, value: i++ }; } }; }
async function* pair() { yield 1; yield 2; }
async function walk() {
  try {
    for await (let x of pair()) for (let key in object) {}
    for (b of count(0)) {}
  } catch (error) {} finally {}
  while (hasFuel()) {
    switch (d) {
      case 1: eval();
      case [c, d = b, c][0]: for await (let y of pair()) {}
    }
    for (b of count(2)) {}
  }
}
(async () => {
  for (let round = 0; round < 5; round++) { fuel = 30; await walk(); }
  console.log(steps);
})();
