setTimeout(() => {
  setTimeout(() => {
    console.log("timeout");
    spin();
  }, 0);
  clearImmediate(setImmediate(() => console.log("cleared")));
  setImmediate((...rest) => {
    console.log("immediate", rest);
    queueMicrotask(() => console.log("microtask"));
  }, 1, 2);
  setImmediate(() => console.log("second immediate"));
}, 0);

// An endless chain of immediates does not starve timers, whose delays are whole milliseconds.
function spin() {
  let isDone = false;
  (function again() {
    if (!isDone) setImmediate(again);
  })();
  setTimeout(() => console.log("first"), 2.9);
  setTimeout(() => console.log("second", (isDone = true)), 2);
}
