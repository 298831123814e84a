const fs = require("node:fs"), path = require("node:path");
for (const text of ["a.js", "/x/a.js", "a.js/", "//a", "//a/", "///a", "//a/b", "//"]) {
  console.log(JSON.stringify([path.basename(text, "a.js"), path.basename(text, text), path.dirname(text)]));
}
for (const text of ["aGk=\n!", "a!G k", "aGk=aGk=", "aGkha", "a", "=aGk", "aG\u016b"]) {
  process.stdout.write(text, "base64");
  console.log("|");
}
for (const text of ["616", "61zz62", "61 62", "6A", "\u01361"]) {
  process.stdout.write(text, "hex");
  console.log("|");
}
const fills = [
  ["ab", -2], [65, -1], ["ab", 1.5], ["ab", 1, 9], ["ab", null], [65, "utf8"], [new Uint8Array(0)], ["zz", "hex"],
  [new Uint8Array(0), 2, 2], ["ab", 9], ["", 1], ["ab", undefined, 2], ["ab", 1, 2, undefined], ["41", 1, "hex"],
];
for (const fill of fills) {
  try {
    console.log(fs.readFileSync(__filename).slice(0, 5).fill(...fill).toString("hex"));
  } catch (error) {
    console.log(error.name, error.code);
  }
}
