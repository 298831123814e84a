// Implements node's string encodings, and the `Buffer` class in which `fs` returns a file's bytes.
const { Array, Math, Number, Object, RangeError, String, TypeError, Uint8Array, Uint16Array } = builtIns;
const UNITS_PER_CALL = 8192;

function codeUnitsToString(units) {
  let text = "";
  for (let start = 0; start < units.length; start += UNITS_PER_CALL) {
    text += String.fromCharCode.apply(null, units.subarray(start, start + UNITS_PER_CALL));
  }
  return text;
}

function stringToCodeUnitBytes(text, Units) {
  const units = new Units(text.length);
  for (let i = 0; i < text.length; i++) units[i] = text.charCodeAt(i);
  return new Uint8Array(units.buffer);
}

// As in node, the Base64 and hex parsers read only the low byte of each code unit, and accept malformed input.
const truncateToLatin1 = (text) => (/[^\0-\xff]/.test(text) ? codeUnitsToString(stringToCodeUnitBytes(text, Uint8Array)) : text);

function fromBase64OrBase64Url(text) {
  const digits = truncateToLatin1(text).split("=", 1)[0].replaceAll("-", "+").replaceAll("_", "/").replace(/[^A-Za-z0-9+/]+/g, "");
  return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
}

function fromHex(text) {
  const digits = truncateToLatin1(text).split(/[^0-9a-f]/i, 1)[0];
  return Uint8Array.fromHex(digits.length % 2 === 1 ? digits.slice(0, -1) : digits);
}

const latin1 = { decode: codeUnitsToString, encode: (text) => stringToCodeUnitBytes(text, Uint8Array) };
const utf16le = {
  decode: (bytes) => codeUnitsToString(new Uint16Array(new Uint8Array(bytes).buffer, 0, Math.floor(bytes.length / 2))),
  encode: (text) => stringToCodeUnitBytes(text, Uint16Array),
};
const CODECS = {
  utf8: { decode: native.utf8Text, encode: native.utf8Bytes },
  hex: { decode: (bytes) => bytes.toHex(), encode: fromHex },
  base64: { decode: (bytes) => bytes.toBase64(), encode: fromBase64OrBase64Url },
  base64url: { decode: (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true }), encode: fromBase64OrBase64Url },
  ascii: { decode: (bytes) => codeUnitsToString(bytes.map((byte) => byte & 0x7f)), encode: latin1.encode },
  latin1, binary: latin1, utf16le, ucs2: utf16le,
};

function getCodec(encoding) {
  const name = (encoding || "utf8").toLowerCase().replace("-", "");
  if (!Object.hasOwn(CODECS, name)) throw new TypeError(`Unknown encoding: ${encoding}`);
  return CODECS[name];
}

const decode = (bytes, encoding) => getCodec(encoding).decode(bytes);
const encode = (text, encoding) => getCodec(encoding).encode(text);

function toBytePattern(value, encoding) {
  if (typeof value === "string") return encode(value, encoding);
  if (typeof value === "number") return Uint8Array.of(value);
  if (value instanceof Uint8Array) return value;
  throw new TypeError(`The value must be a string, a number or a Uint8Array, not ${typeof value}`);
}

function searchBytes(bytes, value, offset, encoding, isBackward) {
  if (typeof offset === "string") [offset, encoding] = [undefined, offset];
  const pattern = toBytePattern(value, encoding), last = bytes.length - pattern.length, step = isBackward ? -1 : 1;
  const unit = getCodec(encoding) === utf16le ? 2 : 1;
  let start = Math.trunc(offset);
  if (start !== start) start = isBackward ? last : 0;
  else if (start < 0) start += bytes.length;
  if (pattern.length === 0) return Math.min(Math.max(start, 0), last);
  for (let index = isBackward ? Math.min(start, last) : Math.max(start, 0); index >= 0 && index <= last; index += step) {
    let matched = 0;
    while (matched < pattern.length && bytes[index + matched] === pattern[matched]) matched++;
    if (matched === pattern.length && index % unit === 0) return index;
  }
  return -1;
}

const withErrorCode = (error, code) => Object.assign(error, { code });

function validateIndex(name, index, max) {
  if (typeof index !== "number") throw withErrorCode(new TypeError(`The ${name} must be a number, not ${typeof index}`), "ERR_INVALID_ARG_TYPE");
  if (Number.isInteger(index) && index >= 0 && index <= max) return index;
  throw withErrorCode(new RangeError(`The ${name} must be an integer from 0 to ${max}, not ${index}`), "ERR_OUT_OF_RANGE");
}

/** The subset of node's `Buffer`: `toJSON`, and the methods whose behaviour differs from that of `Uint8Array`. */
class Buffer extends Uint8Array {
  toString(encoding, start = 0, end = this.length) { return decode(this.subarray(Math.max(start, 0), Math.max(end, 0)), encoding); }
  toLocaleString(...options) { return this.toString(...options); }
  toJSON() { return { type: "Buffer", data: Array.from(this) }; }
  slice(start, end) { return this.subarray(start, end); }
  indexOf(value, offset, encoding) { return searchBytes(this, value, offset, encoding, false); }
  lastIndexOf(value, offset, encoding) { return searchBytes(this, value, offset, encoding, true); }
  includes(value, offset, encoding) { return this.indexOf(value, offset, encoding) >= 0; }

  fill(value, offset, end, encoding) {
    if (typeof value === "string" && typeof offset === "string") [offset, encoding] = [undefined, offset];
    else if (typeof value === "string" && typeof end === "string") [end, encoding] = [undefined, end];
    // Without `offset`, node ignores `end`.
    if (offset === undefined) [offset, end] = [0, undefined];
    validateIndex("offset", offset, Number.MAX_SAFE_INTEGER);
    end = end === undefined ? this.length : validateIndex("end", end, this.length);
    if (value === "" || (typeof value !== "string" && !(value instanceof Uint8Array))) return super.fill(value, offset, end);
    const pattern = new Uint8Array(toBytePattern(value, encoding)), target = this.subarray(offset, end);
    if (pattern.length === 0 && target.length > 0) throw withErrorCode(new TypeError("The value has no bytes to fill with"), "ERR_INVALID_ARG_VALUE");
    for (let i = 0; i < target.length; i++) target[i] = pattern[i % pattern.length];
    return this;
  }
}

return { Buffer, decode, encode };
