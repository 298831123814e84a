const nans = [NaN, Infinity / Infinity, -(Infinity / Infinity)];
const bytes = (floats) => new Uint8Array(floats.buffer).join();

const copied = new Float64Array(nans);
let differences = 0;
for (let round = 0; round < 20; round++) {
  if (bytes(copied.map((_, index) => nans[index])) !== bytes(copied)) differences++;
}
console.log(differences);
