// expect: heap
for (;;) setTimeout(() => {}, 1e6);
