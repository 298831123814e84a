// expect: timeout
for (;;) Array.prototype.sort.call({ length: 2 ** 53 - 1 });
