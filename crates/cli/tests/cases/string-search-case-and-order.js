// Strings of either width: searching, case, normalization, order and percent-encoding.
function show(run) {
  try {
    console.log(JSON.stringify(run()));
  } catch (error) {
    console.log(error.name);
  }
}
var periodic = "π".repeat(400) + "x" + "π".repeat(40), needle = "π".repeat(30) + "x";
show(() => [periodic.indexOf(needle), periodic.lastIndexOf(needle), periodic.indexOf(needle + "x"), periodic.lastIndexOf("πx")]);
show(() => [("a".repeat(300) + "ab").indexOf("aab"), "\u6100\u0161a".indexOf("a"), "abc".indexOf("", 9), "abc".lastIndexOf("π")]);
show(() => ["a,b,,c".split(",", 3), "aπ".split(""), "".split(""), "".split(","), "ab".split(), "ab".split(undefined, 0)]);
show(() => ["abc".replaceAll("", "-"), "a.b".replace(".", "[$`$&$'$$$1]"), "aaa".replaceAll("aa", (m, at) => at)]);
show(() => ["ΑΣ ΑΣ.Α Σ".toLowerCase(), "ßÿµ".toUpperCase(), "İ𐐀\ud800".toLowerCase()]);
show(() => ["e\u0301\ud800e\u0301".normalize(), "ﬁÅ".normalize("NFKD"), "a\udc00😀".toWellFormed()].map(escape));
var words = ["b", "B", "a", "é", "f", "E", "e", "_x", "10", "9", "a10", "a9", "a09b", "Ab", "ß", "st"];
show(() => words.slice().sort((a, b) => a.localeCompare(b)));
show(() => words.slice().sort((a, b) => a.localeCompare(b, undefined, { numeric: true })));
for (const sensitivity of ["base", "accent", "case", "variant"]) {
  show(() => [["a", "á"], ["a", "A"], ["a", "b"]].map(([a, b]) => a.localeCompare(b, "en", { sensitivity })));
}
show(() => [encodeURI("/a b?é#😀"), encodeURIComponent("/a'*"), decodeURI("%2F%41%c3%a9"), unescape("%u03c0%zz%41")]);
for (const text of ["%", "%C0%80", "%ED%A0%80", "%E2%82"]) show(() => decodeURIComponent(text));
