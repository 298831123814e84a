// `kind` is an `IterationKind` (0 values, 1 keys, 2 entries), plus 4 if the iterated object is a typed array.
export function next() {
  const o = $GetPrivate(this, $iteratedArray());
  if (o !== undefined) {
    const i = $GetPrivate(this, $iterationIndex());
    let kind = $GetPrivate(this, $iterationKind()), length;
    if (kind < 4) {
      length = $LengthOfArrayLike(o);
    } else {
      length = $typedLength(o);
      kind -= 4;
    }
    if (i < length) {
      $SetPrivate(this, $iterationIndex(), i + 1);
      if (kind === 0) return { value: o[i], done: false };
      if (kind === 1) return { value: i, done: false };
      return { value: [i, o[i]], done: false };
    }
    $SetPrivate(this, $iteratedArray(), undefined);
  }
  return { value: undefined, done: true };
}
