// The array methods that take a callback. They are self-hosted so that the optimizer inlines them with the callback.
// Those that use `$IS_TYPED` are shared with typed arrays, which have no holes and ignore the `length` property.

export function forEach(callback, thisArg = undefined) {
  const o = $IS_TYPED || $IsObject(this) ? this : $ToObject(this);
  const length = $IS_TYPED ? $typedLength(o) : $LengthOfArrayLike(o);
  $RequireCallable(callback);
  for (let i = 0; i < length; i++) if ($IS_TYPED || i in o) $Call(callback, thisArg, o[i], i, o);
}

export function every(callback, thisArg = undefined) {
  const o = $IS_TYPED || $IsObject(this) ? this : $ToObject(this);
  const length = $IS_TYPED ? $typedLength(o) : $LengthOfArrayLike(o);
  $RequireCallable(callback);
  for (let i = 0; i < length; i++) if (($IS_TYPED || i in o) && !$Call(callback, thisArg, o[i], i, o)) return false;
  return true;
}

export function some(callback, thisArg = undefined) {
  const o = $IS_TYPED || $IsObject(this) ? this : $ToObject(this);
  const length = $IS_TYPED ? $typedLength(o) : $LengthOfArrayLike(o);
  $RequireCallable(callback);
  for (let i = 0; i < length; i++) if (($IS_TYPED || i in o) && $Call(callback, thisArg, o[i], i, o)) return true;
  return false;
}

export function find(callback, thisArg = undefined) {
  const o = $IS_TYPED || $IsObject(this) ? this : $ToObject(this);
  const length = $IS_TYPED ? $typedLength(o) : $LengthOfArrayLike(o);
  $RequireCallable(callback);
  for (let i = 0; i < length; i++) {
    const value = o[i];
    if ($Call(callback, thisArg, value, i, o)) return value;
  }
}

export function findLast(callback, thisArg = undefined) {
  const o = $IS_TYPED || $IsObject(this) ? this : $ToObject(this);
  const length = $IS_TYPED ? $typedLength(o) : $LengthOfArrayLike(o);
  $RequireCallable(callback);
  for (let i = length - 1; i >= 0; i--) {
    const value = o[i];
    if ($Call(callback, thisArg, value, i, o)) return value;
  }
}

export function findIndex(callback, thisArg = undefined) {
  const o = $IS_TYPED || $IsObject(this) ? this : $ToObject(this);
  const length = $IS_TYPED ? $typedLength(o) : $LengthOfArrayLike(o);
  $RequireCallable(callback);
  for (let i = 0; i < length; i++) if ($Call(callback, thisArg, o[i], i, o)) return i;
  return -1;
}

export function findLastIndex(callback, thisArg = undefined) {
  const o = $IS_TYPED || $IsObject(this) ? this : $ToObject(this);
  const length = $IS_TYPED ? $typedLength(o) : $LengthOfArrayLike(o);
  $RequireCallable(callback);
  for (let i = length - 1; i >= 0; i--) if ($Call(callback, thisArg, o[i], i, o)) return i;
  return -1;
}

export function reduce(callback, ...initial) {
  const o = $IS_TYPED || $IsObject(this) ? this : $ToObject(this);
  const length = $IS_TYPED ? $typedLength(o) : $LengthOfArrayLike(o);
  $RequireCallable(callback);
  let i = 0, accumulator;
  if (initial.length > 0) accumulator = initial[0];
  else for (; ; i++) {
    if (i >= length) $ThrowTypeError("Reduce of empty array with no initial value");
    if ($IS_TYPED || i in o) {
      accumulator = o[i++];
      break;
    }
  }
  for (; i < length; i++) if ($IS_TYPED || i in o) accumulator = $Call(callback, undefined, accumulator, o[i], i, o);
  return accumulator;
}

export function reduceRight(callback, ...initial) {
  const o = $IS_TYPED || $IsObject(this) ? this : $ToObject(this);
  const length = $IS_TYPED ? $typedLength(o) : $LengthOfArrayLike(o);
  $RequireCallable(callback);
  let i = length - 1, accumulator;
  if (initial.length > 0) accumulator = initial[0];
  else for (; ; i--) {
    if (i < 0) $ThrowTypeError("Reduce of empty array with no initial value");
    if ($IS_TYPED || i in o) {
      accumulator = o[i--];
      break;
    }
  }
  for (; i >= 0; i--) if ($IS_TYPED || i in o) accumulator = $Call(callback, undefined, accumulator, o[i], i, o);
  return accumulator;
}

export function map(callback, thisArg = undefined) {
  const o = $IsObject(this) ? this : $ToObject(this);
  const length = $LengthOfArrayLike(o);
  $RequireCallable(callback);
  // An ordinary result starts empty and grows by appending, so that it has holes only if `o` does.
  let result = $tryCreateArray(o, length);
  const isOrdinary = result !== undefined;
  if (!isOrdinary) result = $speciesCreate(o, length);
  for (let i = 0; i < length; i++) if (i in o) $DefineElement(result, i, $Call(callback, thisArg, o[i], i, o));
  if (isOrdinary && result.length !== length) result.length = length;
  return result;
}

export function filter(callback, thisArg = undefined) {
  const o = $IsObject(this) ? this : $ToObject(this);
  const length = $LengthOfArrayLike(o);
  $RequireCallable(callback);
  const result = $speciesCreate(o, 0);
  for (let i = 0, count = 0; i < length; i++) if (i in o) {
    const value = o[i];
    if ($Call(callback, thisArg, value, i, o)) $DefineElement(result, count++, value);
  }
  return result;
}

export function flatMap(callback, thisArg = undefined) {
  const o = $IsObject(this) ? this : $ToObject(this);
  const length = $LengthOfArrayLike(o);
  $RequireCallable(callback);
  const result = $speciesCreate(o, 0);
  for (let i = 0, count = 0; i < length; i++) if (i in o) {
    const value = $Call(callback, thisArg, o[i], i, o);
    if ($IsObject(value)) count = $appendFlattened(result, count, value);
    else $DefineElement(result, count++, value);
  }
  return result;
}

export function from(items, callback = undefined, thisArg = undefined) {
  const isMapping = callback !== undefined;
  if (!isMapping) {
    const copy = $tryFromFast(this, items);
    if (copy !== undefined) return copy;
  } else $RequireCallable(callback);
  if (items === undefined || items === null) $ThrowTypeErrorWithValue(items, "is not iterable");
  const method = items[$SymbolIterator()];
  let result, i = 0;
  if (method !== undefined && method !== null) {
    $RequireCallable(method);
    result = $constructOrCreate(this);
    const iterator = $Call(method, items);
    if (!$IsObject(iterator)) $ThrowTypeError("Result of the Symbol.iterator method is not an object");
    for (const next = iterator.next; ; i++) {
      const step = $Call(next, iterator);
      if (!$IsObject(step)) $ThrowTypeError("Iterator result is not an object");
      if (step.done) break;
      const value = step.value;
      try {
        $DefineElement(result, i, isMapping ? $Call(callback, thisArg, value, i) : value);
      } catch (error) {
        $IteratorCloseOnThrow(iterator);
        throw error;
      }
    }
  } else {
    const o = $ToObject(items);
    const length = $LengthOfArrayLike(o);
    result = $constructOrCreate(this, length);
    for (; i < length; i++) $DefineElement(result, i, isMapping ? $Call(callback, thisArg, o[i], i) : o[i]);
  }
  result.length = i;
  return result;
}

// The outer function is not async, so that it inherits from `Function.prototype`.
export function fromAsync(items, callback = undefined, thisArg = undefined) {
  return (async () => {
    const isMapping = callback !== undefined;
    if (isMapping) $RequireCallable(callback);
    let key = $SymbolAsyncIterator(), method = items[key];
    if (method === undefined || method === null) method = items[key = $SymbolIterator()];
    let result, i = 0;
    if (method !== undefined && method !== null) {
      $RequireCallable(method);
      result = $constructOrCreate(this);
      for await (const value of { __proto__: null, [key]: () => $Call(method, items) }) {
        $DefineElement(result, i, isMapping ? await $Call(callback, thisArg, value, i) : value);
        i++;
      }
    } else {
      const o = $ToObject(items);
      const length = $LengthOfArrayLike(o);
      result = $constructOrCreate(this, length);
      for (; i < length; i++) {
        const value = await o[i];
        $DefineElement(result, i, isMapping ? await $Call(callback, thisArg, value, i) : value);
      }
    }
    result.length = i;
    return result;
  })();
}
