const { list } = require("../inputs.js");

const values = list(16, i => BigInt(i + 3) ** 13n), wide = values.map(x => x ** 4n + 1n);
const digits = n => BigInt("1234567891".repeat(n / 10));
// An operand that never varied would let a compiler fold the operation.
const pair = x => [x, x + 1n];

exports.fixed = {
  add: i => values[i & 15] + 7n - values[3],
  compare: i => values[i & 15] < values[7] || values[i & 15] === 5n,
  "multiply-mask": i => values[i & 15] * 6364136223846793005n + 1n & 0xffffffffffffffffn,
  "multiply-modulo": i => values[i & 15] * 48271n % 1000000007n,
  "shift-xor": i => values[i & 15] << 13n ^ values[i & 15] >> 7n,
  asUintN: i => BigInt.asUintN(64, values[i & 15] * values[9]),
  "wide-modulo": i => wide[i & 15] * wide[9] % wide[12],
  "from-number": i => BigInt(i),
  "to-number": i => Number(values[i & 15]),
  toString: i => values[i & 15].toString(),
  parse: i => BigInt(i & 1 ? "123456789012345678" : "0xfedcba98"),
  loop() { let s = 0n; for (let j = 0n; j < 20n; j++) s += j; return s; },
};

exports.sized = {
  "long-add": n => { const x = pair(digits(n)); return i => x[i & 1] + x[0]; },
  "long-multiply": n => { const x = pair(digits(n)); return i => x[i & 1] * x[0]; },
  "long-divide": n => { const x = digits(n), y = pair(x * x); return i => y[i & 1] / x; },
  "long-toString": n => { const x = digits(n); return () => x.toString(); },
  "long-parse": n => { const text = String(digits(n)); return () => BigInt(text); },
  "long-power": n => () => 7n ** BigInt(n),
};
