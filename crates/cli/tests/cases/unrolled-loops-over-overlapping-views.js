// Any copy of an unrolled store may write what a later copy reads.
function up(to, from, count) {
  for (let i = 0; i < count; i += 2) {
    to[i] = from[i] + 1;
    to[i + 1] = from[i + 1] + 1;
  }
}
function down(to, from, count) {
  for (let i = count - 2; i >= 0; i -= 2) {
    to[i] = from[i] + 1;
    to[i + 1] = from[i + 1] + 1;
  }
}

for (const copy of [up, down]) {
  let hash = 0;
  for (let round = 0; round < 3000; round++) {
    const words = new Int32Array(300).map((_, i) => i * i);
    copy(words.subarray(75), words.subarray(round % 150), 140);
    hash = words.reduce((hash, word) => (Math.imul(hash, 31) + word) | 0, hash);
  }
  console.log(hash);
}
