// What both makers of random loops use. FIRST and COUNT say which seeds. The output must not depend on the tier.

let state;
function below(limit) {
  state ^= state << 13;
  state ^= state >>> 17;
  state ^= state << 5;
  return (state >>> 0) % limit;
}
const pick = (...choices) => choices[below(choices.length)];

const EDGES = [0, 1, -1, 127, 128, 255, 256, -128, 32767, -32768, 65535, 46341, 2 ** 31 - 1, -(2 ** 31), 2 ** 30];
const ODD_FLOATS = [NaN, -0, 0, Infinity, -Infinity, 0.5, 1.5, 254.5, 1e-46, 1e39, 2 ** 31, -(2 ** 31) - 1, 2 ** 53];

// A wildness of 0 keeps values small, so that the loop is compiled for integers; 2 adds the edge cases.
function number(isFloat, wildness) {
  if (wildness === 2 && below(12) === 0) return pick(...(isFloat ? ODD_FLOATS : EDGES));
  const whole = wildness === 0 ? 1 + below(120) : below(2 << pick(7, 7, 15)) - 128;
  return isFloat ? whole / 7 : whole;
}

const scratch = new Float64Array(1);
const halves = new Int32Array(scratch.buffer);
let hash;
function absorb(values) {
  for (let at = 0; at < values.length; at++) {
    // The language leaves the bits of a NaN open.
    scratch[0] = values[at] === values[at] ? (values[at] ?? 0.125) : 0.375;
    hash = Math.imul((hash << 5) ^ (hash >>> 27) ^ halves[0], 0x2c1b3c6d) + halves[1];
  }
}

/** Prints a hash of all that `exercise` absorbs for each seed, and the description that it returns. */
function forEachSeed(exercise) {
  for (let seed = FIRST; seed < FIRST + COUNT; seed++) {
    state = Math.imul(seed + 1, 0x9e3779b1) | 1;
    hash = 1;
    const description = exercise(seed);
    console.log(seed, hash, description);
  }
}

/** Calls `make` for each copy, with the same random choices. */
function repeatably(make, count) {
  const same = state;
  return Array.from({ length: count }, (_, copy) => ((state = same), make(copy)));
}

/** Any 71 seeds in a row cover every length from 0 to 70 in each round. */
const shortLength = (seed, round) => (seed + 29 * round) % 71;
