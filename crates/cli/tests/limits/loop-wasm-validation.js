// expect: timeout
// Each call takes and returns 1,000 values, so validating one function takes seconds.
const encodeLength = (value) => [0, 7, 14, 21].map((shift) => (value >> shift & 127) | (shift < 21 ? 128 : 0));
const createSection = (id, bytes) => [id, ...encodeLength(bytes.length)].concat(bytes);
const values = [...encodeLength(1000), ...Array(1000).fill(127)];
const code = [0].concat(0, Array.from({ length: 4e5 }, (_, index) => (index & 1 ? 0 : 16)), 11);
const bytes = Uint8Array.from([0, 97, 115, 109, 1, 0, 0, 0].concat(
  createSection(1, [1, 96, ...values, ...values]),
  createSection(3, [1, 0]),
  createSection(10, [1].concat(encodeLength(code.length), code)),
));
for (;;) WebAssembly.validate(bytes);
