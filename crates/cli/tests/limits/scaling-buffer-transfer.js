// expect: ok
// Growing a buffer by repeated transfers does not copy it each time.
let buffer = new ArrayBuffer(0);
for (let index = 0; index < 1e6; index++) {
  buffer = buffer.transfer(buffer.byteLength + 4);
  new Int32Array(buffer)[index] += index;
}
console.log(new Int32Array(buffer).every((value, index) => value === index) ? "ok" : "wrong");
