// Object.assign to an empty object, Object.create and the first store to a closure each have a fast path.
const merge = source => Object.assign({}, source), mark = Symbol("mark");
const wide = { a: 1, b: 2, c: 3, [mark]: 0, d: 4, e: 5, f: 6, g: 7 };
const read = o => o.a + o.g;
for (let i = 0; i < 5000; i++) read(merge(wide));
wide.a = "one";
console.log(read(merge(wide)), Reflect.ownKeys(merge(wide)).map(String).join());
Object.defineProperty(Object.prototype, "c", { set(value) { console.log("setter", value); }, configurable: true });
console.log(Object.keys(merge(wide)).join());
Object.defineProperty(Object.prototype, "c", { value: 0, writable: true, configurable: true });
console.log(merge(wide).c);
Object.defineProperty(Object.prototype, "c", { writable: false });
try { merge(wide); } catch (error) { console.log(error.name); }
delete Object.prototype.c;
console.log(merge(JSON.parse('{"__proto__": {"x": 1}}')).x, Object.assign(Object.create(null), wide).toString);
const parent = Object.create({});
Object.assign(Object.create(parent), wide);
Object.setPrototypeOf(parent, { set g(value) { console.log("inherited setter", value); } });
Object.assign(Object.create(parent), wide);

const create = i => { const o = Object.create(parent), bare = Object.create(null); o.n = bare.n = i; return [o, bare]; };
for (let i = 0; i < 5000; i++) create(i);
console.log(Object.getPrototypeOf(create(1)[0]) === parent, Object.getPrototypeOf(create(2)[1]), create(3)[1].n);

const makers = [
  i => { const f = (a, b) => i; f.tag = i; return f; },
  i => { function named(a) { return i; } named.tag = i; named.more = i; return named; },
  i => { const g = function* () { yield i; }; g.tag = i; return g; },
  i => { const f = async () => i; f.name = i; f.tag = i; return f; },
  i => { function replaced() {} replaced.prototype = { i }; return replaced; },
];
for (const make of makers) {
  for (let i = 0; i < 5000; i++) make(i);
  const [f, other] = [make(1), make("changed")];
  console.log(JSON.stringify([Object.getOwnPropertyDescriptors(f), other.tag]), f.prototype?.constructor === f,
    f.prototype === other.prototype, Object.prototype.toString.call(f.prototype));
}
