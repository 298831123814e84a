// expect: timeout
for (;;) Array.prototype.join.call({ length: 2 ** 53 - 1 }, "");
