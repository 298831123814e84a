// expect: heap
for (;;) Promise.reject(1);
