// A bound function reports what its target had when it was bound, even if it is asked only later.
function add(a, b, c) { return [this, a, b, c].join(); }
const early = add.bind("this", 1);
Object.defineProperties(add, { name: { value: "sum" }, length: { value: 7.5 } });
for (const bound of [early, add.bind(), early.bind(0, 2, 3, 4), Math.max.bind()]) console.log(bound.name, bound.length);
console.log(early(2, 3), Reflect.ownKeys(((x) => x).bind()).join());
