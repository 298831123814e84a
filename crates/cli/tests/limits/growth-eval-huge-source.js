// expect: heap
eval("[" + "[a=>a],".repeat(4e6) + "]");
