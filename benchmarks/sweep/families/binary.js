const { integers, prose } = require("../inputs.js");

const buffer = new ArrayBuffer(4096), view = new DataView(buffer), bytes = new Uint8Array(buffer);
const shared = new Int32Array(new SharedArrayBuffer(64)), longs = new BigInt64Array(16);
const over = (Type, operation) => n => { const a = Type.from(integers(n)); return i => operation(a, i); };

exports.fixed = {
  "new-small": i => new Float32Array(4 + (i & 3)),
  "new-from-literal": i => new Uint8Array([i, 2, 3]),
  "new-buffer": i => new ArrayBuffer(64 + (i & 7)).byteLength,
  "new-view": i => new Uint32Array(buffer, (i & 7) * 4, 4).length,
  "new-DataView": i => new DataView(buffer, i & 7).byteLength,
  subarray: i => bytes.subarray(i & 7, 20).length,
  getters: i => bytes.byteLength + bytes.byteOffset + bytes.buffer.byteLength + i,
  isView: i => ArrayBuffer.isView(i & 1 ? bytes : buffer),
  "DataView-integers"(i) { view.setInt32(i & 1023, i, true); return view.getUint16(i & 1023) + view.getUint8(i & 1023); },
  "DataView-floats"(i) { view.setFloat64(i & 1023, i / 3); return view.getFloat64(i & 1023); },
  "DataView-BigInt"(i) { view.setBigUint64(8, BigInt(i), true); return view.getBigUint64(8, true); },
  BigInt64Array(i) { longs[i & 15] = 5n; return longs[i & 15] + 1n; },
  Atomics(i) { Atomics.store(shared, 1, i); Atomics.add(shared, 1, 2); return Atomics.load(shared, 1); },
};

exports.sized = {
  new: n => () => new Float64Array(n),
  "from-array": n => { const a = integers(n); return () => new Int32Array(a); },
  convert: over(Int32Array, a => new Float64Array(a)),
  "to-array": over(Int32Array, a => Array.from(a)),
  set: n => { const a = Uint8Array.from(integers(n)), b = new Uint8Array(n + 1); return () => (b.set(a, 1), b); },
  fill: over(Int32Array, (a, i) => a.fill(i)),
  slice: over(Uint8Array, a => a.slice(1)),
  "buffer-slice": over(Uint8Array, a => a.buffer.slice(1).byteLength),
  copyWithin: over(Int32Array, a => a.copyWithin(0, 2).length),
  indexOf: over(Int32Array, (a, i) => a.indexOf(-1 - i)),
  reverse: over(Int16Array, a => a.reverse().reverse()),
  sort: over(Float64Array, a => a.slice().sort()),
  "sort-comparator": over(Int32Array, a => a.slice().sort((x, y) => y - x)),
  map: over(Float32Array, a => a.map(x => x * 2)),
  reduce: over(Int32Array, a => a.reduce((s, x) => s ^ x, 0)),
  "for-of": over(Uint8Array, a => { let s = 0; for (const x of a) s += x; return s; }),
  join: over(Uint8Array, a => a.join()),
  base64: over(Uint8Array, a => Uint8Array.fromBase64(a.toBase64())),
  hex: over(Uint8Array, a => Uint8Array.fromHex(a.toHex())),
  utf8: n => { const text = prose(n) + "é", encoder = new TextEncoder(), decoder = new TextDecoder(); return () => decoder.decode(encoder.encode(text)); },
};
