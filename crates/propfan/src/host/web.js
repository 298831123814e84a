function (native, builtIns) {
  // `atob`, `btoa`, `crypto` and `structuredClone`, and the `DOMException` that they throw.
  const { Array, ArrayBuffer, DataView, Date, Error, Map, Object, Reflect, RegExp, Set, String, Symbol } = builtIns;
  const { EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError, Uint8Array } = builtIns;
  const { isEnvironment, isOutOfBounds, isShared, isUrlObject, kindOf, primitiveOf, tracksLength } = native;

  // https://webidl.spec.whatwg.org/#dfn-error-names-table
  const LEGACY_CODES = {
    __proto__: null, IndexSizeError: 1, HierarchyRequestError: 3, WrongDocumentError: 4, InvalidCharacterError: 5,
    NoModificationAllowedError: 7, NotFoundError: 8, NotSupportedError: 9, InUseAttributeError: 10, InvalidStateError: 11,
    SyntaxError: 12, InvalidModificationError: 13, NamespaceError: 14, InvalidAccessError: 15, TypeMismatchError: 17,
    SecurityError: 18, NetworkError: 19, AbortError: 20, URLMismatchError: 21, QuotaExceededError: 22, TimeoutError: 23,
    InvalidNodeTypeError: 24, DataCloneError: 25,
  };

  class DOMException extends Error {
    constructor(message = "", name = "Error") {
      super(message);
      Object.defineProperty(this, "name", { value: `${name}`, configurable: true, writable: true });
      Error.captureStackTrace(this);
    }

    get code() { return LEGACY_CODES[this.name] ?? 0; }
  }

  function btoa(text) {
    const bytes = native.latin1Bytes(`${text}`);
    if (bytes === undefined) throw new DOMException("The string has a character above U+00FF", "InvalidCharacterError");
    return bytes.toBase64();
  }

  function atob(text) {
    text = `${text}`;
    try {
      return native.latin1Text(Uint8Array.fromBase64(text));
    } catch (error) {
      throw error instanceof SyntaxError ? new DOMException("The string is not base64", "InvalidCharacterError") : error;
    }
  }

  /** Reads an internal slot through the getter of `Class`, which own properties and subclasses cannot shadow. */
  const slotOf = (Class, object, key) => Reflect.get(Class.prototype, key, object);
  const arrayTypeOf = (view) => slotOf(Uint8Array, view, Symbol.toStringTag);
  const arrayClasses = { __proto__: null };
  const arrayClassOf = (view) => (arrayClasses[arrayTypeOf(view)] ??= builtIns[arrayTypeOf(view)]);

  const crypto = {
    getRandomValues(array) {
      if (!/^(Big)?(Int|Uint)/.test(arrayTypeOf(array))) throw new DOMException("Expected an array of integers", "TypeMismatchError");
      if (slotOf(Uint8Array, array, "byteLength") > 65536) throw new DOMException("At most 65536 bytes can be asked for", "QuotaExceededError");
      native.fillRandom(array);
      return array;
    },
    randomUUID() {
      const bytes = crypto.getRandomValues(new Uint8Array(16));
      bytes[6] = (bytes[6] & 0x0f) | 0x40;
      bytes[8] = (bytes[8] & 0x3f) | 0x80;
      return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
    },
  };

  const ERRORS = { __proto__: null, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };

  function throwDataCloneError(description) {
    throw new DOMException(`${description} could not be cloned`, "DataCloneError");
  }

  function clonedKindOf(object) {
    const kind = kindOf(object);
    return kind === "Proxy" && isEnvironment(object) ? "Object" : kind;
  }

  /** Returns a new object with a copy of the internal slots of `object`. The caller copies properties and entries. */
  function cloneInternalSlots(object, kind, clone) {
    if (ArrayBuffer.isView(object)) {
      if (isOutOfBounds(object)) throwDataCloneError("A view that is out of its buffer's bounds");
      const [View, lengthKey] = kind === "DataView" ? [DataView, "byteLength"] : [arrayClassOf(object), "length"];
      const length = tracksLength(object) ? undefined : slotOf(View, object, lengthKey);
      return new View(clone(slotOf(View, object, "buffer")), slotOf(View, object, "byteOffset"), length);
    }
    switch (kind) {
      case "Object": return isUrlObject(object) ? throwDataCloneError(`#<${object[Symbol.toStringTag]}>`) : {};
      case "Array": return new Array(object.length);
      case "Map": return new Map();
      case "Set": return new Set();
      case "Date": return new Date(object);
      case "RegExp": return new RegExp(object);
      case "primitive wrapper": return Object(clone(primitiveOf(object)));
      case "Error": {
        const type = ERRORS[object.name] ?? Error, message = Object.hasOwn(object, "message") ? object.message : undefined;
        const error = object instanceof DOMException ? new DOMException(object.message, object.name) : new type(message);
        error.stack = object.stack;
        return error;
      }
      case "ArrayBuffer": {
        if (isShared(object)) return object;
        const slot = (key) => slotOf(ArrayBuffer, object, key);
        if (slot("detached")) throwDataCloneError("A detached ArrayBuffer");
        const buffer = new ArrayBuffer(slot("byteLength"), slot("resizable") ? { maxByteLength: slot("maxByteLength") } : undefined);
        new Uint8Array(buffer).set(new Uint8Array(object));
        return buffer;
      }
      default: throwDataCloneError(kind === "Function" ? "A function" : `#<${kind}>`);
    }
  }

  function structuredClone(value, options) {
    const transfer = [...(options?.transfer ?? [])], copies = new Map();
    if (transfer.some((it) => !(it instanceof ArrayBuffer)) || new Set(transfer).size < transfer.length) throwDataCloneError("The transfer list");
    function clone(value) {
      if (typeof value === "symbol") throwDataCloneError(String(value));
      if (Object(value) !== value) return value;
      if (!copies.has(value)) copies.set(value, cloneInternalSlots(value, clonedKindOf(value), clone));
      return copies.get(value);
    }
    const define = (object, key, value, enumerable) =>
      Object.defineProperty(object, key, { value, enumerable, writable: true, configurable: true });
    const result = clone(value);
    // `copies` is the worklist: it grows during the iteration, so nesting needs no recursion.
    for (const [original, copy] of copies) {
      const kind = clonedKindOf(original);
      if (kind === "Map") for (const [key, item] of [...Map.prototype.entries.call(original)]) copy.set(clone(key), clone(item));
      if (kind === "Set") for (const item of [...Set.prototype.values.call(original)]) copy.add(clone(item));
      if (kind === "Error" && Object.hasOwn(original, "cause")) define(copy, "cause", clone(original.cause), false);
      if (kind !== "Object" && kind !== "Array") continue;
      for (const key of Object.keys(original)) {
        if (!Object.hasOwn(original, key)) continue;
        if (key in copy) define(copy, key, clone(original[key]), true);
        else copy[key] = clone(original[key]);
      }
    }
    for (const buffer of transfer) ArrayBuffer.prototype.transfer.call(buffer, 0);
    return result;
  }

  return { DOMException, atob, btoa, crypto, structuredClone };
}
