// Case conversion, collation and regular expressions all use Unicode 17.
const hex = (text) => Array.from(text, (c) => c.codePointAt(0).toString(16)).join(" ");

// Unicode 18 gives each of these code points a case mapping.
for (const codePoint of [0x277, 0x27c, 0xa7dd, 0xa7e2, 0xab4b, 0xab4c, 0xab6c, 0xab6d, 0x1df40, 0x1df41, 0x1df95]) {
  const text = String.fromCodePoint(codePoint);
  console.log(hex(text), hex(text.toUpperCase()), hex(text.toLowerCase()), /\p{Changes_When_Casemapped}/u.test(text));
}
console.log("\u0277".localeCompare("\ua7dd", "en", { sensitivity: "base" }) === 0);

// A pair from Unicode 17, special casing, final sigma and lone surrogates.
for (const text of ["\ua7ce\ua7cf", "\u00df\u00ff", "\u0130", "\ufb03\u1fb3", "A\u03a3 \u03a3", "\udc00a\ud800B"]) {
  console.log(hex(text.toUpperCase()), "|", hex(text.toLowerCase()));
}
