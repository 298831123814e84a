// expect: heap
// The same live keys fill one WeakMap after another.
var keys = Array.from({ length: 20000 }, () => ({})), maps = [];
for (;;) maps.push(keys.reduce((map, key) => map.set(key, 1), new WeakMap()));
