// rounds: 1 30
// An audio editor draws a waveform: the peak and the clipped samples of each block, with for-of.
import { Checksum, Random } from "./support.mjs";

const BLOCK = 1024;

function measure(samples) {
  let peak = 0;
  let clipped = 0;
  for (const sample of samples) {
    const level = Math.abs(sample);
    if (level > peak) peak = level;
    if (level >= 0.99) clipped++;
  }
  return { peak, clipped };
}

const checksum = new Checksum();
const track = new Random(24).floats(Float32Array, 96 * BLOCK, -1, 1);

for (let round = 0; round < ROUNDS; round++) {
  for (let scroll = 0; scroll < 100; scroll++) {
    for (let start = scroll; start < track.length; start += BLOCK) {
      const { peak, clipped } = measure(track.subarray(start, start + BLOCK));
      checksum.addInt(peak * 1e6 + clipped);
    }
  }
}
console.log(checksum.toString());
