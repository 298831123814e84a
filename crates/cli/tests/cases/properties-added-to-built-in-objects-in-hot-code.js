// Each kind of object starts with its own inline property capacity. Adding some must not write past it, into the next cell.
const makers = {
  regexp: () => /a/g,
  match: () => /a/.exec("a"),
  array: () => [1],
  function: () => () => 1,
  arguments: function () { return arguments; },
  error: () => new Error("e"),
  map: () => new Map(),
  date: () => new Date(0),
  promise: () => Promise.resolve(),
  iterator: () => [].values(),
  bytes: () => new Uint8Array(1),
  elements: () => ({ 0: 1 }),
};
for (const [name, make] of Object.entries(makers)) {
  const results = [1, 2, 3, 5].map((count) => {
    const keys = [..."vwxyz"].slice(0, count);
    const add = new Function("o", "n", `/* ${name} */` + keys.map((key) => `o.${key} = n;`).join(""));
    let wrong = 0;
    for (let round = 0; round < 40; round++) {
      const objects = Array.from({ length: 100 }, make);
      objects.forEach(add);
      wrong += objects.filter((o, n) => keys.some((key) => o[key] !== n) || (o.lastIndex ?? 0) !== 0 || o[9]).length;
    }
    return wrong;
  });
  console.log(name, results.join());
}
