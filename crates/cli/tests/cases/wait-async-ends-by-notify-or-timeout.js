// The event loop waits for a timeout, but not for a wait that nobody could ever end.
const cells = new Int32Array(new SharedArrayBuffer(12));
Atomics.waitAsync(cells, 0, 0).value.then((outcome) => console.log("first", outcome));
Atomics.waitAsync(cells, 1, 0, 20).value.then((outcome) => console.log("second", outcome));
Atomics.waitAsync(cells, 2, 0).value.then((outcome) => console.log("never", outcome));
console.log(Atomics.waitAsync(cells, 0, 1).value, Atomics.notify(cells, 0), Atomics.notify(cells, 0));
