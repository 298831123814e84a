//! The functions of doubles that every tier calls, so that all agree to the last bit.

use crate::number;

#[derive(Clone, Copy)]
pub enum MathCode {
    Unary(extern "C" fn(f64) -> f64),
    Binary(extern "C" fn(f64, f64) -> f64),
}

macro_rules! functions {
    ($($name:ident: $arity:ident($($argument:ident),*) => $result:expr,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum MathFunction {
            $($name,)*
        }

        impl MathFunction {
            #[inline(always)]
            pub fn code(self) -> MathCode {
                match self {
                    $(Self::$name => {
                        extern "C" fn function($($argument: f64),*) -> f64 {
                            $result
                        }
                        MathCode::$arity(function)
                    })*
                }
            }
        }
    };
}

functions! {
    Remainder: Binary(a, b) => number::remainder(a, b),
    Power: Binary(a, b) => number::power(a, b),
    Atan2: Binary(y, x) => y.atan2(x),
    Hypot: Binary(a, b) => hypot(&[a, b]),
    Sin: Unary(x) => x.sin(),
    Cos: Unary(x) => x.cos(),
    Tan: Unary(x) => x.tan(),
    Asin: Unary(x) => x.asin(),
    Acos: Unary(x) => x.acos(),
    Atan: Unary(x) => x.atan(),
    Tanh: Unary(x) => x.tanh(),
    Cbrt: Unary(x) => x.cbrt(),
    Exp: Unary(x) => x.exp(),
    Log: Unary(x) => x.ln(),
    Log2: Unary(x) => x.log2(),
    Log10: Unary(x) => x.log10(),
}

/// `Math.hypot`. It scales by the largest magnitude, so that no square overflows, and uses Kahan summation.
#[inline(always)]
pub fn hypot(numbers: &[f64]) -> f64 {
    let sizes = || numbers.iter().map(|number| number.abs());
    let largest = sizes().fold(0.0, |largest, size| if size > largest { size } else { largest });
    if largest == 0.0 || largest.is_infinite() {
        return if largest == 0.0 { sizes().fold(0.0, |sum, size| sum + size) } else { largest };
    }
    let (sum, _) = sizes().fold((0.0f64, 0.0), |(sum, error), size| {
        let term = (size / largest) * (size / largest) - error;
        (sum + term, (sum + term - sum) - term)
    });
    sum.sqrt() * largest
}
