// expect: heap
JSON.parse("[" + "{},".repeat(1e7) + "{}]");
