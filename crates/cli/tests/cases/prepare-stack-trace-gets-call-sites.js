// What source-map and deprecation libraries do to find their caller.
function sites() {
  const holder = {};
  Error.prepareStackTrace = (_, frames) => frames;
  Error.captureStackTrace(holder, sites);
  const frames = holder.stack;
  Error.prepareStackTrace = undefined;
  return frames;
}
function inner() { return sites(); }
function Outer() { this.frames = inner(); }
for (const site of new Outer().frames.slice(0, 2)) {
  console.log(site.getFunctionName(), site.getLineNumber(), site.isConstructor(), site.getFileName().endsWith(".js"));
}
Error.prepareStackTrace = (error) => "wrapped " + new Error(error.message).stack.split("\n")[0];
console.log(new Error("twice").stack);
