let seed = 7;
const random = n => (seed = Math.imul(seed, 1103515245) + 12345 >>> 0, (seed >>> 8) % n);
const unitsOf = text => Array.from({ length: text.length }, (_, i) => text.charCodeAt(i));
const known = text => ({ text, units: unitsOf(text) });
const pool = ["", "a", "ab", "length", "undefined", "é", "ő", "aaab", Symbol.iterator.description, "0123456789abcdefg"].map(known);
const table = {}, failures = new Set();

function plainIndexOf(units, needle, from) {
  for (let at = from; at + needle.length <= units.length; at++) if (needle.every((unit, i) => units[at + i] === unit)) return at;
  return -1;
}

for (let step = 0; step < 4000; step++) {
  const a = pool[random(pool.length)], b = pool[random(pool.length)];
  const start = random(a.units.length + 1), end = start + random(Math.min(24, a.units.length - start + 1));
  const number = (random(2) ? -1 : 1) * random(10 ** (1 + random(7)));
  const made = [
    () => ({ text: a.text + b.text, units: a.units.concat(b.units) }),
    () => ({ text: a.text + b.text + a.text, units: a.units.concat(b.units, a.units) }),
    () => ({ text: a.text.slice(start, end), units: a.units.slice(start, end) }),
    () => ({ text: `${number}`, units: unitsOf(number.toFixed()) }),
  ][random(4)]();
  if (random(2)) {
    // Using it as a key makes it share the text of its atom.
    table[String.fromCharCode(...made.units)] = step;
    if (table[made.text] !== step || table[made.text] !== step) failures.add("key");
  }
  if (random(2) && unitsOf(made.text).join() !== made.units.join()) failures.add("units");
  if (a.text.indexOf(b.text, start) !== plainIndexOf(a.units, b.units, start)) failures.add("indexOf");
  if ((a.text === b.text) !== (a.units.join() === b.units.join())) failures.add("equality");
  if (made.units.length < 700) pool[pool.length < 60 ? pool.length : 10 + random(50)] = made;
}
console.log([...failures]);

const far = "x".repeat(250);
console.log([0, 5, 6, 7, 40].map(more => (far + "x".repeat(more) + "ab").indexOf("xab") - more).join());
console.log([30, 31, 32, 33].map(at => ("x".repeat(at) + "a").indexOf("a")).join(), [-2147483648, 2147483647, 1e8, 1023, 1024, -0].join());
const walk = text => { const all = []; for (const c of text) all.push(c.length); return all.join(""); };
for (const text of ["a😀b", "\ud83d", "\ud83da\ude00", "é"]) console.log(walk(text), [...text].length, text.isWellFormed());
console.log(decodeURI("%41%2f%C5%91z"), "İß😀Σ aΣ".toLowerCase(), "ő".normalize("NFD").length, /(\w+)-\1/.exec("ab-a abc-bc")[0]);
