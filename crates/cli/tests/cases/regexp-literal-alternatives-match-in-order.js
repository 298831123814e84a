let seed = 3;
const random = n => (seed = Math.imul(seed, 1103515245) + 12345 >>> 0, (seed >>> 8) % n);
const pick = choices => choices[random(choices.length)];
const text = (length, choices) => Array.from({ length }, () => pick(choices)).join("");
const word = () => text(random(4), ["a", "b", "c", "A", "1"]) + pick(["", "", "", "", "(b)", "c?", "\\b", "[ab]", "(?i:a)"]);

let differences = 0, matches = 0;
for (let round = 0; round < 150; round++) {
  const words = Array.from({ length: 6 + random(40) }, word), flags = pick(["", "i"]);
  const [before, after] = pick([["(?:", ")"], ["^(?:", ")$"], ["(?:", ")+1"], ["(?<=", ")c"]]);
  // An empty lookahead keeps a word from sharing its beginning.
  const [shared, apart] = [words, words.map(it => "(?=)" + it)].map(list => new RegExp(before + list.join("|") + after, flags));
  for (let step = 0; step < 80; step++) {
    const input = text(random(6), ["a", "b", "c", "A", "1", " "]), found = shared.exec(input), expected = apart.exec(input);
    if (JSON.stringify([found, found?.index]) !== JSON.stringify([expected, expected?.index])) differences++;
    if (found) matches++;
  }
}
console.log(differences, matches);
