// The optimizer computes these in machine words. Each result is checked against plain arithmetic on whole BigInts.
const M = 1n << 64n, MASK = M - 1n;
const unsigned = (bits, x) => { const m = 1n << BigInt(bits); return (x % m + m) % m; };
const signed = (bits, x) => { const u = unsigned(bits, x); return u >= 1n << BigInt(bits - 1) ? u - (1n << BigInt(bits)) : u; };
const values = [0n, 1n, -1n, 5n, MASK, M, -M, 1n << 63n, -(1n << 63n), (1n << 63n) - 1n, 3n ** 90n, -(7n ** 50n), 0x9e3779b97f4a7c15n];
const longs = new BigInt64Array(4), words = new BigUint64Array(longs.buffer);
const forms = [
  [(a, b) => BigInt.asUintN(64, a * b + a), (a, b) => unsigned(64, a * b + a)],
  [(a, b) => BigInt.asIntN(64, (a ^ b) - (a | b << 9n)), (a, b) => signed(64, (a ^ b) - (a | b << 9n))],
  [(a, b) => BigInt.asIntN(7, a * b), (a, b) => signed(7, a * b)],
  [(a, b) => BigInt.asUintN(33, a / (b | 1n)), (a, b) => unsigned(33, a / (b | 1n))],
  [(a, b) => BigInt.asUintN(64, a << 64n) + b, (a, b) => b],
  [(a, b) => a * b & MASK, (a, b) => unsigned(64, a * b)],
  [(a, b) => 255n & a - b, (a, b) => unsigned(8, a - b)],
  [(a, b) => a & -256n, (a, b) => a - unsigned(8, a)],
  [(a, b) => (a & MASK) >> 31n ^ b & MASK, (a, b) => unsigned(64, a) / (1n << 31n) ^ unsigned(64, b)],
  [(a, b) => BigInt.asIntN(64, a) >> 63n, (a, b) => signed(64, a) < 0n ? -1n : 0n],
  [(a, b) => BigInt.asIntN(64, a) | BigInt.asUintN(64, b), (a, b) => signed(64, a) | unsigned(64, b)],
  [(a, b) => BigInt.asIntN(64, a) & BigInt.asIntN(64, b), (a, b) => signed(64, a) & signed(64, b)],
  [(a, b) => { const whole = a * b; return BigInt.asUintN(64, whole) + whole; }, (a, b) => unsigned(64, a * b) + a * b],
  [(a, b) => (longs[1] = a * b, words[1] + longs[1]), (a, b) => unsigned(64, a * b) + signed(64, a * b)],
  [(a, b) => words[2] = a + b, (a, b) => a + b],
];
for (const [index, [quick, plain]] of forms.entries()) {
  const pairs = values.flatMap(a => values.map(b => [a, b, plain(a, b)]));
  let wrong = 0;
  for (let round = 0; round < 40; round++) for (const [a, b, expected] of pairs) wrong += quick(a, b) !== expected;
  let errorName = "none";
  try { quick(2, 3); } catch (error) { errorName = error.name; }
  console.log(index, wrong, errorName);
}

function copy(array, index, value) { array[index] = value; return array[index]; }
for (let i = 0; i < 5000; i++) copy(longs, i & 3, BigInt(i));
console.log(copy(longs, 4, 1n), copy(longs, 0, "-12"), copy(longs, 1, true), copy(words, 0, -1n), copy(new Int8Array(1), 0, 300));
for (const [array, value] of [[longs, 1], [new Int8Array(1), 1n]]) {
  try { copy(array, 9, value); } catch (error) { console.log(error.name); }
}
