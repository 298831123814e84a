// expect: ok
// encodeInto costs only the part of the source string that fits the target.
const encoder = new TextEncoder(), chunk = new Uint8Array(255);
let text = "é😀".repeat(3e6), byteCount = 0;
while (text) {
  const { read, written } = encoder.encodeInto(text, chunk);
  byteCount += written;
  text = text.slice(read);
}
console.log(byteCount === 18e6 ? "ok" : byteCount);
