const { list, prose, word } = require("../inputs.js");

const lines = list(16, i => `2024-0${1 + i % 9}-1${i % 10} ${word(i)}@example.com GET /a/${i}.html`);
const letters = /^[a-z]+$/, token = /\s+|\d+|\w+|./y, entities = { "<": "&lt;", ">": "&gt;", "&": "&amp;" };
const over = operation => n => { const text = prose(n); return () => operation(text); };
let fresh = 0;
const annotated = Object.assign(/o/, { note: 1 }), keywords = new RegExp(`^(?:${list(200, i => word(i) + "s".repeat(i >> 4)).reverse().join("|")})$`);

exports.fixed = {
  literal: () => /ab+c/g,
  "new-same": i => new RegExp(word(i), "i"),
  "new-fresh": i => new RegExp(`^(?:${word(i)}|x${fresh++})\\d*$`).test("fox"),
  test: i => letters.test(word(i)),
  "test-literal": i => /^\d+$/.test(word(i)),
  "test-character": i => /\s/.test(lines[0][i & 15]),
  "test-ignore-case": i => /get|post/i.test(lines[i & 15]),
  "test-unicode": i => /^\p{Lu}/u.test(word(i)),
  exec: i => /(\d+)-(\d+)-(\d+)/.exec(lines[i & 15]),
  "exec-failing": i => /^#(\w+)/.exec(lines[i & 15]),
  "exec-named": i => /(?<user>\w+)@(?<host>[\w.]+)/.exec(lines[i & 15]).groups,
  "exec-indices": i => /(\w+)@/d.exec(lines[i & 15]).indices,
  match: i => lines[i & 15].match(/\/(\w+)\.html$/),
  search: i => lines[i & 15].search(/[A-Z]/),
  "replace-once": i => lines[i & 15].replace(/\d+/, "year"),
  "replace-nothing": i => word(i).replace(/[<>&]/g, c => entities[c]),
  "replace-trim": i => lines[i & 15].replace(/^\s+|\s+$/g, ""),
  "replace-groups": i => lines[i & 15].replace(/(\d+)-(\d+)/, "$2/$1"),
  "split-line": i => lines[i & 15].split(/\s+/),
  "flags-source": () => letters.flags + letters.source + letters.global,
  statics: i => /(\w+)@/.test(lines[i & 15]) && RegExp.$1,
  escape: i => RegExp.escape(lines[i & 15]),
  "with-property": i => annotated.test(word(i)) && word(i).replace(annotated, "x"),
  copy: () => new RegExp(token).source,
  "split-captures": i => lines[i & 15].split(/([-@])/),
  "replace-named": i => lines[i & 15].replace(/(?<year>\d{4})/, "<$<year>>"),
  "match-string": i => lines[i & 15].match("GET"),
  keywords: i => keywords.test(word(i)),
};

exports.sized = {
  "scan-literal": over(text => /wizards fly/.test(text)),
  "scan-alternatives": over(text => /cat|mouse|horse\d/i.test(text)),
  "scan-backreference": over(text => /(\w)\1\1/.test(text)),
  "scan-lookaround": over(text => /(?<=\d )\w+(?=!)/.test(text)),
  "scan-wide": n => { const text = "ž" + prose(n); return () => /\w+@\w+/.test(text); },
  "match-global": over(text => text.match(/\w+/g)),
  matchAll: over(text => { let s = 0; for (const match of text.matchAll(/(\w)\w*/g)) s += match.index; return s; }),
  "exec-loop": over(text => { const pattern = /\b[a-z](\w*)/g; let s = 0; for (let m; (m = pattern.exec(text)); ) s += m[1].length; return s; }),
  "sticky-tokens": over(text => { let s = 0; for (token.lastIndex = 0; token.test(text); ) s++; return s; }),
  "slicing-tokens": over(text => { let s = 0; for (let m; (m = /^(?:\w+| )/.exec(text)); s++) text = text.substring(m[0].length); return s; }),
  "replace-global": over(text => text.replace(/\s+/g, "_")),
  "replace-callback": over(text => text.replace(/\b(\w)/g, (_, c) => c.toUpperCase())),
  split: over(text => text.split(/[ ,]+/)),
  "scan-lazy": over(text => /^([\s\S]*?)wizards fly/.test(text)),
  "scan-lines": n => { const text = prose(n).replaceAll("a ", "\n"); return () => text.match(/^.*x$/gm)?.length; },
  "test-while-appending": n => () => { let s = "", t = 0; for (let j = 0; j < n; j++) t += /^the.*?B/.test(s += word(j)); return t; },
};
