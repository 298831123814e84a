// expect: timeout
// A proxy hides a cycle of prototypes, which isPrototypeOf follows without end.
var object = {};
Object.setPrototypeOf(object, new Proxy(Object.create(object), {}));
Array.prototype.isPrototypeOf(object);
