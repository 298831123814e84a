// rounds: 1 300
// Decodes variable-length records from bytes, with checks that almost never fail.
const bytes = [];
const put = value => { for (; value > 127; value >>>= 7) bytes.push(value & 127 | 128); bytes.push(value); };
for (let n = 0; n < 20000; n++) { put(n % 4); put(n * 2654435761 >>> n % 29 + 1); }
const input = Uint8Array.from(bytes);
class Reader {
  position = 0;
  constructor(data) { this.data = data; }
  byte() { if (this.position >= this.data.length) throw new RangeError(`no byte at ${this.position}`); return this.data[this.position++]; }
  integer() {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      if (shift > 28) throw new TypeError("too long at " + this.position);
      const byte = this.byte();
      value |= (byte & 127) << shift;
      if (byte < 128) return value;
    }
  }
}
let hash = 0;
for (let round = 0; round < ROUNDS * 8; round++) {
  const reader = new Reader(round % 10 ? input : input.subarray(0, input.length - 1));
  try {
    while (reader.position < input.length) switch (reader.integer()) {
      case 0: hash = hash + reader.integer() | 0; break;
      case 1: hash ^= reader.integer(); break;
      case 2: hash = Math.imul(hash, 31) + reader.integer() % 1000 | 0; break;
      default: hash = hash >>> 1 ^ -(reader.integer() & 1);
    }
  } catch (error) { hash += error.message.length; }
}
console.log(hash);
