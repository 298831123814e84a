// expect: ok
// One key comes and goes in a large Map, in constant time for each iteration.
var map = new Map();
for (var i = 0; i < 300000; i++) map.set(i, i);
for (var i = 0; i < 1000000; i++) map.set("busy", i).delete("busy");
if (map.size !== 300000) throw new Error("failed: size");
console.log("ok");
