// rounds: 1 30
// A report sums amounts in cents with callbacks. The totals pass 2^31.
import { Checksum, Random } from "./support.mjs";

const sum = (amounts) => amounts.reduce((total, amount) => total + amount, 0);
const largest = (amounts) => amounts.reduce((most, amount) => Math.max(most, amount), -Infinity);
const countOver = (amounts, limit) => amounts.reduce((count, amount) => count + (amount > limit ? 1 : 0), 0);

const random = new Random(28);
const checksum = new Checksum();
const amounts = random.integers(Int32Array, 10_000, -50_000, 2_000_000);

for (let round = 0; round < ROUNDS; round++) {
  for (let edit = 0; edit < 100; edit++) {
    amounts[random.integer(0, amounts.length)] = random.integer(0, 3_000_000);
    checksum.addInt(sum(amounts) % 1_000_003);
    checksum.addInt(largest(amounts));
    checksum.addInt(countOver(amounts, 1000 * edit));
    checksum.addInt(amounts.every((amount) => amount > -100_000));
  }
}
console.log(checksum.toString());
