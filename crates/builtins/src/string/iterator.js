export function next() {
  const string = $GetPrivate(this, $iteratedString()), i = $GetPrivate(this, $iterationIndex());
  if (i >= string.length) return { value: undefined, done: true };
  // Only a lead surrogate can start a code point of two code units.
  if (($Call($charCodeAt(), string, i) & 0xfc00) !== 0xd800) {
    $SetPrivate(this, $iterationIndex(), i + 1);
    return { value: string[i], done: false };
  }
  const value = $codePointSubstring(string, i);
  $SetPrivate(this, $iterationIndex(), i + value.length);
  return { value, done: false };
}
