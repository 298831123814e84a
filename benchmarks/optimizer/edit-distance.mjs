// rounds: 1 300
// Dynamic programming over strings and arrays of arrays.
const words = Array.from({ length: 60 }, (_, n) => Array.from({ length: 20 + n % 25 }, (_, k) => "acgt"[(n * k * k + k + (n >> 1)) % 7 % 4]).join(""));
function distance(a, b) {
  const table = Array.from({ length: a.length + 1 }, () => new Array(b.length + 1).fill(0));
  for (let i = 0; i <= a.length; i++) table[i][0] = i;
  for (let j = 0; j <= b.length; j++) table[0][j] = j;
  for (let i = 1; i <= a.length; i++) for (let j = 1; j <= b.length; j++)
    table[i][j] = Math.min(table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + (a[i - 1] === b[j - 1] ? 0 : 1));
  return table[a.length][b.length];
}
let total = 0;
for (let round = 0; round < ROUNDS * 4; round++) for (let n = 0; n < words.length; n++) total += distance(words[n], words[(n + round) % words.length]);
console.log(total);
