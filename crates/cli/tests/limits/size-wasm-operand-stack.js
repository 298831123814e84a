// expect: ok
// Each call leaves 1,000 more operands on the stack of the validator.
const encodeLength = (value) => [0, 7, 14, 21].map((shift) => (value >> shift & 127) | (shift < 21 ? 128 : 0));
const createSection = (id, bytes) => [id, ...encodeLength(bytes.length)].concat(bytes);
const values = [...encodeLength(1000), ...Array(1000).fill(127)];
const code = [0].concat(Array.from({ length: 2e6 }, (_, index) => (index & 1 ? 0 : 16)), 15, 11);
const bytes = Uint8Array.from([0, 97, 115, 109, 1, 0, 0, 0].concat(
  createSection(1, [1, 96, 0, ...values]),
  createSection(3, [1, 0]),
  createSection(10, [1].concat(encodeLength(code.length), code)),
));
console.log(WebAssembly.validate(bytes) ? "accepted" : "ok");
