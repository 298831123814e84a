class Special extends DOMException {}
const make = i => i & 1 ? new DOMException("m", "AbortError") : new Special("m");
let wrong = 0;
for (let i = 0; i < 20000; i++) {
  if (Object.getPrototypeOf(make(i)) !== (i & 1 ? DOMException : Special).prototype) wrong++;
}
console.log(wrong);
