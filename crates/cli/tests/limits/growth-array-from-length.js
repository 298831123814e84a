// expect: heap
Array.from({ length: 2 ** 32 - 1 });
