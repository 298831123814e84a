// rounds: 1 30
// A chart finds the point nearest to the mouse, in plain arrays of doubles.
import { Checksum, Random } from "./support.mjs";

function nearest(xs, ys, x, y) {
  let best = -1;
  let least = Infinity;
  for (let i = 0, { length } = xs; i < length; ++i) {
    const distance = (xs[i] - x) ** 2 + (ys[i] - y) ** 2;
    if (distance < least) [least, best] = [distance, i];
  }
  return best;
}

const random = new Random(26);
const checksum = new Checksum();
const [xs, ys] = [0, 1].map(() => Array.from({ length: 4000 }, () => random.between(0, 800)));

for (let round = 0; round < ROUNDS; round++) {
  for (let move = 0; move < 3000; move++) checksum.addInt(nearest(xs, ys, random.between(0, 800), random.between(0, 800)));
}
console.log(checksum.toString());
