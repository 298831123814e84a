// The typed array methods that take a callback and create a typed array. The others are shared with arrays.

export function map(callback, thisArg = undefined) {
  const length = $typedLength(this);
  $RequireCallable(callback);
  const result = $typedSpeciesCreate(this, length);
  for (let i = 0; i < length; i++) result[i] = $Call(callback, thisArg, this[i], i, this);
  return result;
}

export function filter(callback, thisArg = undefined) {
  const length = $typedLength(this);
  $RequireCallable(callback);
  const selected = [];
  for (let i = 0; i < length; i++) {
    const value = this[i];
    if ($Call(callback, thisArg, value, i, this)) $AppendElement(selected, value);
  }
  const result = $typedSpeciesCreate(this, selected.length);
  for (let i = 0; i < selected.length; i++) result[i] = selected[i];
  return result;
}

export function from(source, callback = undefined, thisArg = undefined) {
  const o = $typedSource(this, source, callback);
  const length = $toLength(o.length), result = $typedCreate(this, length);
  if (callback === undefined) $typedFill(result, o, length);
  else for (let i = 0; i < length; i++) result[i] = $Call(callback, thisArg, o[i], i);
  return result;
}
