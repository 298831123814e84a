// `Iterator.prototype[Symbol.iterator]`. It is JavaScript so that the optimizer sees its result is the receiver.
export function iterator() {
  return this;
}
