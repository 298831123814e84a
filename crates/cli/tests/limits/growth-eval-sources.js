// expect: heap
const all = [], pad = " ".repeat(1e6); for (;;) all.push(eval(pad + "() => " + all.length));
