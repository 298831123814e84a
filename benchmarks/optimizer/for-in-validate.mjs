// rounds: 1 400
// Checks rows against a schema whose keys drive the loop.
const schema = { id: "number", name: "string", email: "string", age: "number", admin: "boolean", score: "number" };
const rows = Array.from({ length: 2000 }, (_, n) =>
  n % 5 ? { id: n, name: "u" + n, email: n % 13 ? "e" : 5, age: n % 90, admin: n % 2 === 0, score: n / 3 } : { name: "g", id: n, age: "old", extra: 1 });
function faults(row, rules) {
  let count = 0;
  for (const field in rules) if (typeof row[field] !== rules[field]) count++;
  for (const field in row) if (!Object.hasOwn(rules, field)) count++;
  return count;
}
let total = 0;
for (let round = 0; round < ROUNDS * 6; round++) for (let n = 0; n < rows.length; n++) total += faults(rows[n], schema);
console.log(total);
