class Refusal extends Error {
  constructor(code) { super(`refused ${code}`); this.name = "Refusal"; this.code = code; }
}
const descend = (depth, act) => depth ? descend(depth - 1, act) + 1 : act(), made = new Error("made"), nothing = [null];

exports.fixed = {
  new: () => new Error("failed").message,
  "new-subclass": i => new Refusal(i & 7).code,
  "new-with-cause": i => new TypeError("failed", { cause: i }).cause,
  stack: () => new Error("failed").stack.length > 0,
  captureStackTrace() { const target = {}; Error.captureStackTrace(target); return "stack" in target; },
  toString: () => String(made),
  "throw-value"(i) { try { throw i; } catch (thrown) { return thrown; } },
  "throw-error"() { try { throw new RangeError("failed"); } catch (error) { return error.message; } },
  "throw-through-calls"() { try { return descend(10, () => { throw made; }); } catch (error) { return error.message; } },
  "throw-by-engine"() { try { return nothing[0].x; } catch (error) { return error.name; } },
  "throw-by-JSON"() { try { return JSON.parse("{bad"); } catch (error) { return error.name; } },
  "new-when-deep": () => descend(200, () => new Error("failed").message.length),
  "old-style-subclass"() { const e = Object.create(Error.prototype); e.stack = new Error().stack; return e.stack.length > 0; },
};
