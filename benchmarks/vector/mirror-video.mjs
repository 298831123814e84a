// rounds: 1 30
// A video call turns planes of luma and chroma into RGBA with cursors, and mirrors the picture.
import { Checksum, Random } from "./support.mjs";

const [WIDTH, HEIGHT] = [256, 144];

function toRgba(rgba, luma, blue, red) {
  let from = 0;
  let to = 0;
  while (from < luma.length) {
    const y = 298 * (luma[from] - 16) + 128, u = blue[from] - 128, v = red[from++] - 128;
    rgba[to++] = (y + 409 * v) >> 8;
    rgba[to++] = (y - 100 * u - 208 * v) >> 8;
    rgba[to++] = (y + 516 * u) >> 8;
    rgba[to++] = 255;
  }
}

function mirror(target, source, width) {
  for (let start = 0; start < source.length; start += width) {
    for (let left = start, right = start + width - 1; right >= start; left++, right--) target[left] = source[right];
  }
}

const random = new Random(30);
const checksum = new Checksum();
const planes = [0, 1, 2].map(() => random.integers(Uint8Array, WIDTH * HEIGHT, 70, 190));
const rgba = new Uint8ClampedArray(4 * WIDTH * HEIGHT);
const [pixels, mirrored] = [new Uint32Array(rgba.buffer), new Uint32Array(WIDTH * HEIGHT)];

for (let round = 0; round < ROUNDS; round++) {
  for (let frame = 0; frame < 100; frame++) {
    planes[0][frame] = round;
    toRgba(rgba, ...planes);
    mirror(mirrored, pixels, WIDTH);
  }
  checksum.addArray(mirrored);
}
console.log(checksum.toString());
