// An unmodified RegExp takes fast paths; one with an extra property takes the specification's steps.
function show(run) {
  try {
    console.log(JSON.stringify(run()));
  } catch (error) {
    console.log(error.name);
  }
}
function outcomes(regexp, text) {
  var uses = [
    () => text.replace(regexp, "[$1|$<n>|$&|$']"),
    () => text.replace(regexp, (...parts) => JSON.stringify(parts)),
    () => text.split(regexp, 5),
    () => text.match(regexp),
    () => text.search(regexp),
    () => regexp.test(text),
    () => regexp.exec(text)?.indices,
    () => regexp.global && [...text.matchAll(regexp)].map((found) => found.index),
  ];
  return JSON.stringify(uses.map((use) => ((regexp.lastIndex = 1), [use(), regexp.lastIndex])));
}
var differences = 0;
for (const source of ["(a)|b", "(?<n>a*)", "(?:)", "$"]) {
  for (const flags of ["", "gd", "y", "gy", "gu"]) {
    for (const text of ["", "aab😀a"]) {
      const slow = Object.assign(new RegExp(source, flags), { extra: true });
      differences += outcomes(new RegExp(source, flags), text) !== outcomes(slow, text);
    }
  }
}
show(() => differences);
show(() => outcomes(/(?<n>a)|b/dg, "ab"));
show(() => (/(b)(x)?/.test("abc"), /z/.test("q"), [RegExp.$1, RegExp.$2, RegExp.leftContext, RegExp["$'"], RegExp.input]));
show(() => [new RegExp("/[/]\n").source, String(new RegExp("", "yg")), RegExp.escape("1.a -\n")]);
show(() => ("x" + "y".repeat(200)).replace(/x/, "π").slice(0, 3));
// A hot pattern becomes machine code, and a changed `exec` must still be called.
for (var i = 0, total = 0; i < 100; i++) total += ("ab " + i).replace(/\d+/g, "").length;
RegExp.prototype.exec = () => null;
show(() => [total, "ab 1".replace(/\d+/g, "")]);
