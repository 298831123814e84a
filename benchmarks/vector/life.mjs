// rounds: 1 30
// The Game of Life, on an array of rows.
import { Checksum, Random } from "./support.mjs";

const SIZE = 200;

function advance(next, grid) {
  for (var y = 1; y < grid.length - 1; y++) {
    var above = grid[y - 1], row = grid[y], below = grid[y + 1];
    for (var x = 1; x < row.length - 1; x++) {
      var around = above[x - 1] + above[x] + above[x + 1] + row[x - 1] + row[x + 1] + below[x - 1] + below[x] + below[x + 1];
      next[y][x] = around === 3 || (row[x] && around === 2) ? 1 : 0;
    }
  }
}

const random = new Random(27);
const checksum = new Checksum();
let [grid, next] = [0, 1].map(() => Array.from({ length: SIZE }, () => random.integers(Uint8Array, SIZE, 0, 2)));

for (let round = 0; round < ROUNDS; round++) {
  for (let generation = 0; generation < 70; generation++) {
    advance(next, grid);
    [grid, next] = [next, grid];
  }
  grid.forEach((row) => checksum.addArray(row));
}
console.log(checksum.toString());
