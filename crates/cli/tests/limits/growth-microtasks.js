// expect: heap
(function fork() { queueMicrotask(fork); queueMicrotask(fork); })();
