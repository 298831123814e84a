//! Machine graphs as text.

use std::fmt;

use super::{Access, Alias, Function, Op, Repr};

fn describe_access(name: &str, access: Access) -> String {
    let shift = if access.shift == 0 { String::new() } else { format!(" <<{}", access.shift) };
    let alias = match access.alias {
        Alias::Any => String::new(),
        Alias::Immutable => " immutable".to_owned(),
        Alias::Class(class) => format!(" class{class}"),
    };
    format!("{name}.{:?}[{:+}{shift}{alias}]", access.ty, access.offset)
}

pub(crate) fn describe(op: Op) -> String {
    match op {
        Op::Const(Repr::F32, bits) => format!("F32 {:?}", f32::from_bits(bits as u32)),
        Op::Const(Repr::F64, bits) => format!("F64 {:?}", f64::from_bits(bits)),
        Op::Const(repr, bits) if repr.signed(bits).unsigned_abs() < 1 << 16 => {
            format!("{repr:?} {}", repr.signed(bits))
        }
        Op::Const(repr, bits) => format!("{repr:?} {bits:#x}"),
        Op::VectorConst(repr, bytes) => format!("{repr:?} {:#034x}", u128::from_le_bytes(bytes)),
        Op::Parameter(index, repr) => format!("Parameter.{repr:?}[{index}]"),
        Op::Phi(repr) => format!("Phi.{repr:?}"),
        Op::Int(op, repr) => format!("{op:?}.{repr:?}"),
        Op::IntUnary(op, repr) => format!("{op:?}.{repr:?}"),
        Op::Divide(op, repr) => format!("{op:?}.{repr:?}"),
        Op::Float(op, repr) => format!("{op:?}.{repr:?}"),
        Op::FloatUnary(op, repr) => format!("{op:?}.{repr:?}"),
        Op::Compare(condition, repr) => format!("{condition:?}.{repr:?}"),
        Op::Convert(conversion, _, to) => format!("{conversion:?}.{to:?}"),
        Op::Checked(op, repr, exit) => format!("Checked{op:?}.{repr:?}({exit})"),
        Op::Vector(op) => {
            format!("Vector{op:?}").replace("Shape { lane: ", "").replace(", repr: ", " in ").replace(" }", "")
        }
        Op::Load(access) => describe_access("Load", access),
        Op::FloatingLoad(access) => describe_access("FloatingLoad", access),
        Op::Store(access) => describe_access("Store", access),
        Op::Call(call) => format!("Call.{:?}", call.convention),
        Op::CallIf(_) => "CallIf".to_owned(),
        _ => format!("{op:?}"),
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.graph.print(|_, op| describe(op)))
    }
}
