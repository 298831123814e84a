// expect: timeout
for (;;) /(a*)\1\1b/i.test("a".repeat(1e7));
