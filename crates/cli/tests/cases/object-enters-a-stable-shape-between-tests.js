// A test that an object does not have a stable shape holds only until the object changes.
class Box {
    constructor(name) { this[name] = 0; }
    get value() { return this.last; }
}
const change = new Proxy(box => { box.last = 1; }, {});
function probe(box, changes) {
    const before = box.value;
    (changes ? change : Boolean)(box);
    return `${before} ${box.value}`;
}
const make = n => { const box = new Box(n & 2 ? "b" : "a"); if (n & 1) box.last = 5; return box; };
for (let n = 0; n < 20000; n++) probe(make(1 + n % 3), false), probe(make(1), true);
console.log([1, 2, 3].map(n => probe(make(n), true)).join());
