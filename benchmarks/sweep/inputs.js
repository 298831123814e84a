// Input that is the same in every engine.

const list = (n, make) => Array.from({ length: n }, (_, i) => make(i));
const scramble = i => Math.imul(Math.imul(i + 1, 0x9e3779b1) >>> 7, 0x85ebca6b) >>> 12;
const WORDS = "the quick Brown fox jumps over a lazy Dog while seven wizards box 42 times daily".split(" ");
const word = i => WORDS[i & 15];
const integers = n => list(n, scramble);
const keys = n => list(n, i => word(i) + i);
const records = n => list(n, i => ({ id: i, name: word(i), score: scramble(i) / 8, tags: [word(i + 1), "x"], open: i % 3 === 0 }));
// About five characters for each of n.
const prose = n => list(n, i => word(scramble(i))).join(" ");
const dictionary = n => Object.fromEntries(keys(n).map((key, i) => [key, i]));
// Sixteen objects of different shapes, which all have x and m.
const shapes = () => list(16, i => ({ [`own${i}`]: i, x: i, m() { return this.x; } }));

module.exports = { list, scramble, word, integers, keys, records, prose, dictionary, shapes };
