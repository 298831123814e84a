// rounds: 1 30
// A WebSocket server unmasks frames of many sizes in place.
import { Checksum, Random } from "./support.mjs";

function unmask(payload, key) {
  for (let i = 0; i < payload.length; i++) payload[i] ^= key[i & 3];
}

const random = new Random(21);
const checksum = new Checksum();
const stream = random.integers(Uint8Array, 1 << 16, 0, 256);
const frames = Array.from({ length: 200 }, () => {
  const start = random.integer(0, 1 << 15);
  return { payload: stream.subarray(start, start + random.integer(20, 9000)), key: random.integers(Uint8Array, 4, 0, 256) };
});

for (let round = 0; round < ROUNDS; round++) {
  for (let pass = 0; pass < 21; pass++) for (const { payload, key } of frames) unmask(payload, key);
  checksum.addArray(stream);
}
console.log(checksum.toString());
