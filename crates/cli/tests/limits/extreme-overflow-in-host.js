// expect: ok
(function f() { try { f() } catch { try { new URL("http://a/"); structuredClone({}); [].map(x => x); new Date().toString(); new TextDecoder() } catch (e) { if (!(e instanceof RangeError)) throw 1; throw e } } })();
console.log("ok");
