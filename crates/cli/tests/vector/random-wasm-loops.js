// Makes seeded random WebAssembly loops, and runs each near the end of memory, so that some trap in the middle.

const [I32, I64, F32, F64] = [0x7f, 0x7e, 0x7d, 0x7c];
// Each float type has a memory of its own, so that nothing sees the bits of a NaN.
const element = (type, size, load, store, memory = 0) => ({ type, size, load, store, memory });
const ELEMENTS = [
  ...[element(I32, 1, 0x2c, 0x3a), element(I32, 1, 0x2d, 0x3a), element(I32, 2, 0x2e, 0x3b), element(I32, 2, 0x2f, 0x3b)],
  ...[element(I32, 4, 0x28, 0x36), element(I32, 4, 0x28, 0x36), element(I64, 8, 0x29, 0x37), element(I64, 4, 0x34, 0x3e)],
  ...[element(I64, 1, 0x31, 0x3c), element(F32, 4, 0x2a, 0x38, 1), element(F64, 8, 0x2b, 0x39, 2)],
];
const run = (first, count) => Array.from({ length: count }, (_, at) => first + at);
const OPCODES = {
  [I32]: { add: 0x6a, binary: [0x6a, 0x6b, 0x6c, 0x71, 0x72, 0x73], byConstant: [...run(0x6d, 4), ...run(0x74, 5)], unary: [0xc0, 0xc1], compare: run(0x46, 10) },
  [I64]: { add: 0x7c, binary: [0x7c, 0x7d, 0x7e, 0x83, 0x84, 0x85], byConstant: run(0x86, 5), unary: [0xc2, 0xc3, 0xc4], compare: run(0x51, 10) },
  [F32]: { add: 0x92, binary: run(0x92, 6), byConstant: run(0x92, 6), unary: run(0x8b, 7), compare: run(0x5b, 6) },
  [F64]: { add: 0xa0, binary: run(0xa0, 6), byConstant: run(0xa0, 6), unary: run(0x99, 7), compare: run(0x61, 6) },
};
// To each type, from each other. Those of one byte from floats to integers may trap.
const CONVERSIONS = {
  [I32]: { [I64]: [0xa7], [F32]: [0xa8, 0xa9, [0xfc, 0], [0xfc, 1]], [F64]: [0xaa, 0xab, [0xfc, 2], [0xfc, 3]] },
  [I64]: { [I32]: [0xac, 0xad], [F32]: [0xae, [0xfc, 4]], [F64]: [0xb0, [0xfc, 6], [0xfc, 7]] },
  [F32]: { [I32]: [0xb2, 0xb3], [I64]: [0xb4], [F64]: [0xb6] },
  [F64]: { [I32]: [0xb7, 0xb8], [I64]: [0xb9], [F32]: [0xbb] },
};
const [BLOCK, LOOP, IF, ELSE, END, BR, BR_IF, SELECT, EMPTY] = [2, 3, 4, 5, 11, 12, 13, 0x1b, 0x40];
const [NE, LT_S, GE_S, GE_U, ADD, MUL] = [0x47, 0x48, 0x4e, 0x4f, 0x6a, 0x6c];
// The first three parameters are addresses. The last three locals are of the loop's type.
const [N, P, I, AT, S, R, T] = run(3, 7);
const [PAGE, WINDOW, LONGEST] = [1 << 16, 6144, 128];

const unsigned = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...unsigned(value >>> 7)]);
const signed = (value) => (value >= -64 && value < 64 ? [value & 127] : [(value & 127) | 128, ...signed(value >> 7)]);
const [get, set] = [0x20, 0x21].map((opcode) => (local) => [opcode, local]);
function constant(type, value) {
  if (type === I32 || type === I64) return [type === I32 ? 0x41 : 0x42, signed(value | 0)];
  return [type === F32 ? 0x43 : 0x44, ...new Uint8Array((type === F32 ? Float32Array : Float64Array).of(value).buffer)];
}
const convert = (to, from) => (to === from ? [] : pick(...CONVERSIONS[to][from]));
const advance = (local, step) => [get(local), constant(I32, step), ADD, set(local)];

const clamped = [get(I), constant(I32, 2), get(I), constant(I32, 2), GE_S, SELECT];

function makeLoop() {
  const first = pick(...ELEMENTS);
  const elements = [first, pick(first, first, pick(...ELEMENTS)), pick(first, pick(...ELEMENTS))];
  const type = below(4) ? first.type : pick(I32, I64, F32, F64);
  const [copies, stride, usesCursors, form] = [pick(1, 1, 2, 4), pick(1, 1, 1, 1, 1, 2, 4), below(2), below(4)];
  const [{ add, binary, byConstant, unary, compare }, step] = [OPCODES[type], form === 3 ? -copies : copies];
  let copy;
  const place = (array, isFixed = below(24) === 0) => {
    const { size, memory } = elements[array];
    const offset = isFixed ? 0 : (copy * stride + below(stride) + pick(0, 0, 0, 1)) * size;
    const index = usesCursors || isFixed ? [] : [below(16) ? get(I) : clamped, constant(I32, stride * size), MUL, ADD];
    return { address: [get(array), index], immediate: [0x40, memory, unsigned(offset)], ...elements[array] };
  };
  const load = (at = place(below(3))) => [at.address, at.load, at.immediate, convert(type, at.type)];
  const storeAt = (at, value) => [at.address, value, convert(at.type, type), at.store, at.immediate];
  const literal = () => constant(type, type <= F32 ? pick(0, 0.5, 0.1, 3, 255) : pick(1, 2, 3, 7, 100, -5, ...EDGES));
  const leaf = () => (below(3) ? load() : below(2) ? literal() : [get(pick(P, P, I)), convert(type, I32)]);
  const condition = () => [load(), leaf(), pick(...compare)];
  function value(depth) {
    if (depth <= 0) return leaf();
    const next = () => value(depth - 1 - below(2));
    return pick(
      () => [next(), next(), pick(...binary)],
      () => [next(), next(), pick(...binary)],
      () => [next(), constant(type, pick(1, 3, 8, 15, 31, 40)), pick(...byConstant)],
      () => [next(), pick(...unary)],
      () => [next(), next(), condition(), SELECT],
      () => [condition(), IF, type, next(), ELSE, next(), END],
    )();
  }
  const store = () => storeAt(place(pick(0, 0, 0, 1)), value(below(4)));
  const beats = (local) => [value(below(2)), set(T), get(T), get(local), pick(...compare.slice(2))];
  const statement = (local) =>
    pick(
      store,
      store,
      store,
      () => [get(local), value(below(2)), pick(add, add, ...binary), set(local)],
      () => [get(local), condition(), convert(type, I32), add, set(local)],
      () => [beats(local), IF, EMPTY, get(T), set(local), pick([], [get(I), set(AT)]), END],
      () => [condition(), IF, EMPTY, store(), pick([], [ELSE, store()]), END],
      () => [get(pick(P, I)), constant(I32, pick(2, 50)), pick(LT_S, NE), IF, EMPTY, store(), END],
      () => [load(), constant(type, 77), compare[0], BR_IF, 1],
      (at = place(2, true)) => storeAt(at, [load(at), value(0), add]),
    )();
  const body = repeatably((number) => {
    copy = step > 0 ? number : copies - 1 - number;
    return [statement(S), below(3) ? [] : statement(R)];
  }, copies);
  const cursors = usesCursors ? elements.map(({ size }, array) => advance(array, step * stride * size)) : [];
  const iteration = [body, cursors, advance(I, step)];
  const loop = [
    [iteration, get(I), get(N), LT_S, BR_IF, 0],
    [get(I), get(N), pick(GE_S, GE_U), BR_IF, 1, iteration, BR, 0],
    [iteration, get(I), get(N), constant(I32, copies), ADD, NE, BR_IF, 0],
    [iteration, get(I), constant(I32, 0), GE_S, BR_IF, 0],
  ][form];
  const start = [get(P), convert(type, I32), set(S), step < 0 ? [get(N), set(I)] : []];
  const code = [[2, 2, I32, 3, type], start, BLOCK, EMPTY, LOOP, EMPTY, loop, END, END, [I, AT, S, R].map(get), END];
  const bytes = moduleOf([0x60, 5, I32, I32, I32, I32, I32, 4, I32, I32, type, type], code);
  return { bytes, elements, copies, stride, startsAtTop: step < 0 && usesCursors };
}

function moduleOf(signature, code) {
  const sized = (parts, bytes = parts.flat(Infinity)) => [unsigned(bytes.length), bytes];
  const imports = [0, 1, 2].map((memory) => [0, 1, 0x30 + memory, 2, 0, 1]);
  const sections = [1, sized([1, signature]), 2, sized([3, imports]), 3, sized([1, 0]), 7, sized([1, 1, 0x66, 0, 0])];
  return Uint8Array.from([0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, sections, 10, sized([1, sized(code)])].flat(Infinity));
}

const memories = [0, 1, 2].map(() => new WebAssembly.Memory({ initial: 1 }));
const windows = [Int32Array, Float32Array, Float64Array].map((Type, at) => new Type(memories[at].buffer, PAGE - WINDOW));
state = 99;
const pools = windows.map((window, memory) =>
  [0, 1, 2].map((wildness) => window.map(() => (memory === 0 && wildness === 1 ? state : 0) + number(memory > 0, wildness))),
);

/** Gives the results, or whether the trap was for an address. */
function attempt(loop, operands) {
  try {
    return loop(...operands);
  } catch (error) {
    if (!(error instanceof WebAssembly.RuntimeError)) throw error;
    return [error.message.includes("bounds")];
  }
}

function trial(call, { elements, copies, stride, startsAtTop }, count, wildness, mayFallShort) {
  const used = [...new Set(elements.map(({ memory }) => memory))];
  used.forEach((memory) => windows[memory].set(pools[memory][wildness]));
  const shared = below(3) === 0 ? below(40) : undefined;
  const addresses = elements.map(({ size, memory }) => {
    const length = (count + 2 * copies) * stride;
    const capacity = WINDOW / size - length;
    const start = mayFallShort && below(12) === 0 ? capacity + below(length) : shared === undefined ? below(capacity) : shared + pick(0, 1, 3, 33);
    return PAGE - WINDOW + (start + (startsAtTop ? count * stride : 0)) * size + (memory === 0 ? pick(0, 0, 0, 1) : 0);
  });
  const results = call(...addresses, count - (count % copies), number(false, wildness));
  absorb(results.flatMap((it) => (typeof it === "bigint" ? [Number(it >> 32n), Number(it & 0xffffffffn)] : it)));
  used.forEach((memory) => absorb(windows[memory]));
}

forEachSeed((seed) => {
  const loop = makeLoop();
  const { f } = new WebAssembly.Instance(new WebAssembly.Module(loop.bytes), { "": memories }).exports;
  // Part of the way through these calls, the loop gets hot and moves to the optimizing tier.
  const warmUp = (...operands) => Array.from({ length: 250 * loop.copies }, () => attempt(f, operands)).pop();
  trial(warmUp, loop, LONGEST, 0, false);
  for (let round = 0; round < 12; round++) {
    const count = round % 3 ? shortLength(seed, round) : LONGEST - below(20);
    trial((...operands) => attempt(f, operands), loop, count, round >> 2, true);
  }
  return loop.bytes.join();
});
