// Hot DataView accesses of each type and byte order, then the same code at the edges and on a detached buffer.
const buffer = new ArrayBuffer(40), view = new DataView(buffer, 3, 24);
function attempt(run) {
  try { return run(); } catch (error) { return error.name; }
}
const probes = [];
for (const type of ['Int8', 'Uint8', 'Int16', 'Uint16', 'Int32', 'Uint32', 'Float32', 'Float64']) {
  for (const order of ['', ', true']) {
    const probe = new Function('view', 'at', 'value', `view.set${type}(at, value${order}); return view.get${type}(at) + view.get${type}(at, true) / 3;`);
    let sum = 0;
    for (let i = 0; i < 3000; i++) sum += Math.atan(probe(view, i % 17, i * 104729 - 2 ** 27)) || 0;
    console.log(type + order, sum.toFixed(6), [16, 20, 22, 23, 24, -1].map((at) => attempt(() => probe(view, at, -1.5))).join());
    probes.push(probe);
  }
}
const read = (at) => view.getUint16(at);
for (let i = 0; i < 3000; i++) read(1);
buffer.transfer();
console.log(attempt(() => read(1)), attempt(() => probes[0](view, 0, 0)));
