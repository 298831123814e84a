// JSON with repeated shapes, escapes, revivers, and objects that change while they are written.
function show(run) {
  try {
    console.log(JSON.stringify(run()));
  } catch (error) {
    console.log(error.name);
  }
}
show(() => JSON.parse('[{"a":1,"b":2},{"a":1,"bc":3},{"a":1,"b\\"":4},{"a":1,"a":2,"0":5,"__proto__":6}]'));
show(() => JSON.parse(' [-0.0, 1e3, 0.1, 123456789012, 1.7976931348623157e308, 0.30000000000000004, "π\\u00e9\\n"] '));
for (const text of ["", "01", "1.", "-", '"\n"', '"\\x"', "[1,]", '{"a":1,}', "nul", '{"a" 1}', "1 2"]) show(() => JSON.parse(text));
show(() => JSON.parse('{"a":[1.0, "x"],"a":[2.50]}', (key, value, { source }) => source ?? value));
show(() => JSON.stringify({ n: JSON.rawJSON("1e1000"), s: "\ud800😀\u001f\"\\", u: undefined, d: new Date(0), [Symbol()]: 1 }));
show(() => JSON.stringify({ a: [], b: {}, c: [undefined, NaN, new Number(1)], d: { e() {} } }, null, "\t"));
show(() => JSON.stringify({ a: 1, b: { a: 2, c: 3 }, 1: 4 }, ["b", "a", 1, "a"]));
var changing = { first: { toJSON: () => (delete changing.second, (changing.third = "new")) }, second: 2, third: 3 };
show(() => changing);
class Point {
  x = 1;
}
show(() => new Point());
Point.prototype.toJSON = () => "late";
show(() => new Point());
var cycle = { list: [] };
cycle.list.push(cycle);
show(() => cycle);
