// Each loop is compiled before its branch is taken, and then meets it at every distance.
function bounce(values) {
  for (let i = 0; i < values.length; i++) {
    values[i] -= 1;
    if (values[i] < 0) values[i] = 1000 - i;
  }
}
function lastNegative(values) {
  let last = -1, sum = 0;
  for (let i = 0; i < values.length; i++) {
    if (values[i] < 0) last = i;
    sum = (sum + (values[i] ^ last)) | 0;
  }
  return sum;
}

let hash = 0;
for (let round = 0; round < 4000; round++) {
  const values = new Int32Array(300).fill(5);
  const distance = 1 + (round % 130);
  for (let i = round % 7; round >= 3000 && i < values.length; i += distance) values[i] = -2;
  hash = (Math.imul(hash, 31) + lastNegative(values)) | 0;
  bounce(values);
  hash = values.reduce((hash, value) => (Math.imul(hash, 31) + value) | 0, hash);
}
console.log(hash);
