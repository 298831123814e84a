// It reads by index, but must act as the iterator would.
function total(values, during) {
  let sum = 0;
  for (const value of values) sum += during(value);
  return sum;
}
function attempt(values, during = (value) => value) {
  try {
    return total(values, during);
  } catch (error) {
    return error.name;
  }
}
const resizable = () => new ArrayBuffer(4, { maxByteLength: 8 });

for (let round = 0; round < 3000; round++) total(new Uint8Array(5).fill(1), (value) => value);
console.log(attempt(new Uint8Array(0)), attempt([1, 2]), attempt(new Set([3])), attempt(BigInt64Array.of(4n), Number));

let values = Uint8Array.of(1, 2, 3);
console.log(attempt(values, (value) => (Object.defineProperty(values, "length", { value: 1 }), value)));
values = Uint8Array.of(1, 2, 3);
console.log(attempt(values, (value) => (values.buffer.transfer(), value)), attempt(values));
values = new Uint8Array(resizable());
console.log(attempt(values, () => (values.buffer.resize(8), 1)), attempt(values, () => (values.buffer.resize(0), 1)));
values = new Uint8Array(resizable(), 0, 4);
console.log(attempt(values, () => (values.buffer.resize(3), 1)));
console.log(attempt({ [Symbol.iterator]: Uint8Array.prototype.values }));

values = Uint8Array.of(5, 6);
values[Symbol.iterator] = values.keys;
console.log(attempt(values));
Object.getPrototypeOf([].values()).next = () => ({ done: true });
console.log(attempt(Uint8Array.of(7)));
