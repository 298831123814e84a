// expect: heap
for (;;) import("./" + "x".repeat(1000));
