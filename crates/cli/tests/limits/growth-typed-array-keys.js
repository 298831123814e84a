// expect: heap
Object.keys(new Uint8Array(5e7));
