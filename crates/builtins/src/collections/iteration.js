// Iteration over the entry array of a Map (`$IS_MAP`) or a Set. An entry takes two elements or one, from index 1 on.
// After a rehash, element 0 of the old entry array is a forwarding array, whose first element is the new entry array.

// `kind` is an `IterationKind`: 0 values, 1 keys, 2 entries.
export function next() {
  let entries = $GetPrivate(this, $IS_MAP ? $iteratedMap() : $iteratedSet());
  if (entries !== undefined) for (let i = $GetPrivate(this, $iterationIndex()); ; ) {
    if (i < entries.length) {
      const key = entries[i];
      if (key === $deletedEntry()) {
        i += $WIDTH;
        continue;
      }
      const kind = $GetPrivate(this, $iterationKind());
      $SetPrivate(this, $iterationIndex(), i + $WIDTH);
      if (kind === 0) return { value: $IS_MAP ? entries[i + 1] : key, done: false };
      if (kind === 1) return { value: key, done: false };
      return { value: [key, $IS_MAP ? entries[i + 1] : key], done: false };
    }
    const forwarding = entries[0];
    if (forwarding === undefined) {
      $SetPrivate(this, $IS_MAP ? $iteratedMap() : $iteratedSet(), undefined);
      break;
    }
    i = $IS_MAP ? $forwardMapPosition(entries, i) : $forwardSetPosition(entries, i);
    $SetPrivate(this, $IS_MAP ? $iteratedMap() : $iteratedSet(), entries = forwarding[0]);
  }
  return { value: undefined, done: true };
}

export function forEach(callback, thisArg = undefined) {
  let entries = $IS_MAP ? $startMapIteration(this) : $startSetIteration(this);
  $RequireCallable(callback);
  for (let i = 1; ; entries = entries[0][0]) {
    for (; i < entries.length; i += $WIDTH) {
      const key = entries[i];
      if (key !== $deletedEntry()) $Call(callback, thisArg, $IS_MAP ? entries[i + 1] : key, key, this);
    }
    if (entries[0] === undefined) return;
    i = $IS_MAP ? $forwardMapPosition(entries, i) : $forwardSetPosition(entries, i);
  }
}
