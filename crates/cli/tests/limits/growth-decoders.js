// expect: heap
const all = []; for (;;) all.push(new TextDecoder());
