// rounds: 1 300
// Cosine similarity of word counts that are kept in objects.
let seed = 7;
const random = limit => (seed = (Math.imul(seed, 48271) + 11) >>> 0) % limit;
const documents = Array.from({ length: 120 }, () => {
  const counts = {};
  for (let n = 0; n < 90; n++) { const word = "w" + random(random(400) + 1); counts[word] = (counts[word] || 0) + 1; }
  delete counts.w0;
  return counts;
});
function cosine(a, b) {
  let dot = 0, left = 0, right = 0;
  for (const word in a) { left += a[word] * a[word]; if (word in b) dot += a[word] * b[word]; }
  for (const word in b) right += b[word] * b[word];
  return dot / Math.sqrt(left * right);
}
let sum = 0;
for (let round = 0; round < ROUNDS * 3; round++) for (let n = 0; n < documents.length; n++) sum += cosine(documents[n], documents[(n + round) % documents.length]);
console.log(sum.toFixed(6));
