// rounds: 1 30
// An image editor finds edges, reading pixels through a small closure.
import { Checksum, Random } from "./support.mjs";

const [WIDTH, HEIGHT] = [320, 200];

function findEdges(edges, gray, width, height) {
  const at = (x, y) => gray[y * width + x];
  for (let y = 1; y < height - 1; y++) {
    for (let x = 1; x < width - 1; x++) {
      const across = at(x + 1, y - 1) + 2 * at(x + 1, y) + at(x + 1, y + 1) - at(x - 1, y - 1) - 2 * at(x - 1, y) - at(x - 1, y + 1);
      const down = at(x - 1, y + 1) + 2 * at(x, y + 1) + at(x + 1, y + 1) - at(x - 1, y - 1) - 2 * at(x, y - 1) - at(x + 1, y - 1);
      edges[y * width + x] = Math.min(255, Math.abs(across) + Math.abs(down));
    }
  }
}

const random = new Random(23);
const checksum = new Checksum();
const gray = random.integers(Uint8Array, WIDTH * HEIGHT, 90, 170);
const edges = new Uint8Array(gray.length);

for (let round = 0; round < ROUNDS; round++) {
  for (let frame = 0; frame < 40; frame++) {
    gray[random.integer(0, gray.length)] = 255;
    findEdges(edges, gray, WIDTH, HEIGHT);
  }
  checksum.addArray(edges);
}
console.log(checksum.toString());
