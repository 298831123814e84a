// The checks of json.rs that need no second parser.

var parse = JSON.parse;

function deepEqual(a, b, leavesEqual = Object.is) {
  if (typeof a !== "object" || a === null) return leavesEqual(a, b);
  const [keys, otherKeys] = [Object.keys(a), Object.keys(b)];
  return (
    Object.getPrototypeOf(a) === Object.getPrototypeOf(b) &&
    keys.length === otherKeys.length &&
    keys.every((key, index) => key === otherKeys[index] && deepEqual(a[key], b[key], leavesEqual))
  );
}

function assertMatches(condition, description) {
  if (!condition) throw new Error(`${description} differs`);
}

function checkValue(text, value) {
  const revived = JSON.parse(text, (key, part, { source }) => {
    assertMatches(source === undefined || Object.is(JSON.parse(source), part), "a reviver's source");
    return part;
  });
  assertMatches(deepEqual(value, revived), "the revived value");

  const written = JSON.stringify(value);
  assertMatches(written.isWellFormed(), "the well-formed text");
  assertMatches(written === JSON.stringify(value, (key, part) => part), "the text from a replacer");
  // JSON writes no -0 and no Infinity.
  const survives = (before, after) => after === (before === Infinity || before === -Infinity ? null : before);
  assertMatches(deepEqual(value, JSON.parse(written), survives), "the round trip");
  // Indentation is quadratic in the depth.
  if (text.length < 2000) assertMatches(JSON.stringify(JSON.parse(JSON.stringify(value, null, 1))) === written, "the indented text");
  // In an object literal, the key `__proto__` sets the prototype.
  if (!text.includes("__proto__") && !written.includes("__proto__")) assertMatches(deepEqual(value, (0, eval)(`(${text})`)), "the literal");
}

// Returns null for a text that is not JSON.
function check(units) {
  const text = units.map((unit) => String.fromCharCode(unit)).join("");
  let value;
  try {
    value = JSON.parse(text);
    checkValue(text, value);
    return "valid";
  } catch (error) {
    if (error instanceof RangeError) return "too deep";
    if (error instanceof SyntaxError && value === undefined) return null;
    throw error;
  }
}
