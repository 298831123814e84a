// expect: ok
// A resize visits neither every dead view of the buffer, nor the live ones that it cannot affect.
const buffer = new ArrayBuffer(0, { maxByteLength: 1 << 24 }), records = [];
for (let index = 0; index < 500000; index++) {
  const end = buffer.byteLength;
  buffer.resize(end + 4);
  new Int32Array(buffer, end)[0] = index;
  records.push(new Int32Array(buffer, end, 1));
}
const isIntact = records.every((record, index) => record[0] === index);
buffer.resize(buffer.byteLength - 4);
const lengthAfterShrinking = records.at(-1).length;
buffer.resize(buffer.byteLength + 4);
console.log(isIntact && lengthAfterShrinking === 0 && records.at(-1).length === 1 ? "ok" : "wrong");
