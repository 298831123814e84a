// `next`, `throw` and `return` of a generator. `$MODE` is the `ResumeMode`; `$THROWS` and `$RETURNS` say which it is.
// The frame's state is positive while it is suspended, zero while it runs, and negative once it has finished.
export function resume(value) {
  let frame;
  try {
    frame = $GeneratorFrame(this);
  } catch {
    $ThrowTypeErrorWithValue(this, "is not a generator");
  }
  const state = $FrameState(frame);
  if (state > 0) return $Resume(frame, value, $MODE);
  if (state === 0) $ThrowTypeError("Generator is already running");
  if ($THROWS) throw value;
  return { value: $RETURNS ? value : undefined, done: true };
}
