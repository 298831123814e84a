// Makes every engine look like a browser, so that a package takes the same path in all.
globalThis.window = globalThis.self = globalThis;
globalThis.document = { currentScript: null, baseURI: "http://localhost/" };
globalThis.location = { href: document.baseURI };
delete globalThis.process;
