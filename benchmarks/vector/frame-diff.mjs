// rounds: 1 30
// A security camera marks the RGBA pixels that changed between two frames, and counts them.
import { Checksum, Random } from "./support.mjs";

const PIXELS = 240 * 160;

function markMotion(mask, before, after, tolerance) {
  let moved = 0;
  for (let i = 0; i < after.length; i += 4) {
    const change = Math.abs(after[i] - before[i]) + Math.abs(after[i + 1] - before[i + 1]) + Math.abs(after[i + 2] - before[i + 2]);
    if (change > tolerance) {
      mask[i / 4] = 255;
      moved += 1;
    } else {
      mask[i / 4] = 0;
    }
  }
  return moved;
}

const random = new Random(25);
const checksum = new Checksum();
const before = random.integers(Uint8ClampedArray, 4 * PIXELS, 0, 256);
const after = before.map((shade, i) => shade + random.integer(-3, 4) + (i % 960 < 200 ? 40 : 0));
const mask = new Uint8Array(PIXELS);

for (let round = 0; round < ROUNDS; round++) {
  for (let frame = 0; frame < 120; frame++) checksum.addInt(markMotion(mask, before, after, 20 + frame));
  checksum.addArray(mask);
}
console.log(checksum.toString());
