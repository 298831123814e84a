// The bulk paths of typed arrays against element-by-element access.
const types = [Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array, Float16Array,
  Float32Array, Float64Array];
const numbers = [0, -0, 1, -1, 0.5, 1.5, 2.5, 255, 256, -129, 65520, 2 ** 31, -(2 ** 32) - 3, 1e40, -Infinity, NaN];
const same = (a, b) => a.length === b.length && Array.prototype.every.call(a, (x, i) => Object.is(x, b[i]));
function slowly(Type, source) {
  const array = new Type(source.length);
  for (let i = 0; i < source.length; i++) array[i] = source[i];
  return array;
}
const order = (a, b) => (a !== a) - (b !== b) || (a < b ? -1 : a > b ? 1 : Object.is(b, -0) - Object.is(a, -0));

const failures = [];
for (const From of types) {
  const source = new From(Array.from({ length: 300 }, (_, i) => numbers[(i * 7) % numbers.length])), list = [...source];
  const expect = (holds, what) => holds || failures.push(`${From.name} ${what}`);
  for (const To of types) expect(same(new To(source), slowly(To, source)), `to ${To.name}`);
  expect(same(source.toSorted(), list.toSorted(order)), "sort");
  for (const x of numbers) {
    for (const name of ["indexOf", "lastIndexOf", "includes"]) expect(source[name](x) === list[name](x), `${name} ${x}`);
  }
  const wide = new Float64Array(source.length), narrow = new From(wide.buffer, 0, source.length);
  narrow.set(source), wide.set(narrow);
  expect(same(wide, list), "overlapping set");
}
console.log(failures.join() || "all agree");

// Every view follows its buffer, however many others have been collected.
const buffer = new ArrayBuffer(8, { maxByteLength: 1 << 16 }), views = [];
for (let i = 0; i < 3000; i++) {
  const view = new Uint8Array(buffer, 4, i % 2000 ? undefined : 4);
  if (i % 1000 === 0) views.push(view);
}
const report = () => console.log(views.map((view) => `${view.length}:${view[0]}`).join(" "));
views[0][0] = 9, buffer.resize(40000), report();
buffer.resize(6), report();
buffer.resize(2), buffer.resize(8), report();
buffer.transfer(), report();
