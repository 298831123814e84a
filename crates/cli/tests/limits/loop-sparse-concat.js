// expect: timeout
for (;;) [].concat({ length: 2 ** 52, [Symbol.isConcatSpreadable]: true });
