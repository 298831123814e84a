// Numbers to and from text, and the functions of Math that the processor lacks.
function show(run) {
  try {
    console.log(JSON.stringify(run()));
  } catch (error) {
    console.log(error.name);
  }
}
show(() => [(255.5).toString(16), (-0.1).toString(3), (2 ** 70).toString(32), (0.5).toString(2), (35).toString(36)]);
show(() => [(1e-7).toFixed(10), (-1e-7).toFixed(2), (5e-324).toPrecision(3), (1e23).toPrecision(20), (99.5).toPrecision(2)]);
show(() => [(0).toExponential(), (123456).toExponential(), (-0.00015).toExponential(1), (1e21).toFixed(2)]);
show(() => (1).toFixed(101));
show(() => [(1234567.8915).toLocaleString(), (-1000).toLocaleString(), (1234567n).toLocaleString()]);
show(() => [parseInt("  -0x1fz"), parseInt("9".repeat(25)), parseInt("12", 1), parseInt(5e-7), 1 / parseInt(-0.5) < 0]);
show(() => [parseFloat("1e+"), parseFloat("-.5e1x"), parseFloat("."), String(parseFloat("\u2003-Infinityy"))]);
show(() => [Math.f16round(65519.99), String(Math.f16round(65520)), Math.f16round(2 ** -25), Math.f16round(1.00048828125)]);
show(() => [Math.hypot(3e200, 4e200), String(Math.hypot(NaN, Infinity)), Math.hypot(), 1 / Math.min(0, -0) < 0]);
show(() => [Math.acosh(1 + 2 ** -40), Math.acosh(1e308), Math.asinh(-1e308), Math.atanh(-0.999999)].map((x) => x.toPrecision(14)));
show(() => [BigInt.asIntN(8, 200n), BigInt.asUintN(64, -1n), BigInt.asIntN(65, 2n ** 64n), BigInt.asUintN(70, -1n), BigInt(1e21)].join());
