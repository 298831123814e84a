// expect: timeout
setTimeout(() => {}, 1e9);
