// expect: timeout
(async () => { for (;;) await 0; })();
