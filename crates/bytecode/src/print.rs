//! The bytecode disassembler, which prints one instruction per line.

use std::fmt::{self, Display, Formatter};

use crate::{Body, Constant, Instruction, Pc, Reg};

impl Display for Reg {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match ["callee", "this", "new.target", "scope"].get(self.index()) {
            Some(name) => out.write_str(name),
            None => write!(out, "r{}", self.0),
        }
    }
}

impl Display for Constant {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Constant::Number(number) => write!(out, "{number:?}"),
            Constant::String(text) => write!(out, "{:?}", text.to_string()),
            Constant::BigInt(digits) => write!(out, "{digits}n"),
            Constant::Symbol(symbol) => write!(out, "@@{symbol:?}"),
            Constant::Helper(name) => write!(out, "%{name}"),
            Constant::Keys(keys) => out.debug_set().entries(keys.iter().map(ToString::to_string)).finish(),
        }
    }
}

/// An immediate operand: a field in brackets in the instruction table.
pub(crate) trait Immediate: fmt::Debug {
    fn describe(&self, _field: &str, _body: &Body) -> String {
        format!("{self:?}")
    }
}

macro_rules! immediates {
    ($($type:ty),* => |$value:ident, $field:pat_param, $body:pat_param| $text:expr) => {$(
        impl Immediate for $type {
            fn describe(&self, $field: &str, $body: &Body) -> String {
                let $value = self;
                $text
            }
        }
    )*};
}

immediates!(bool, u16, u32 => |value, field, _| format!("{field}: {value}"));
immediates!(crate::ScopeSlot, Pc => |index, field, _| format!("{field}: {}", index.0));
immediates!(crate::ConstantId => |id, _, body| body.constants[id.index()].to_string());
immediates!(crate::FunctionId => |id, _, body| format!("{:?}", body.functions[id.index()].name.to_string()));
immediates!(crate::TableId => |id, _, body| {
    let table = &body.switch_tables[id.index()];
    format!("from {}: {:?}", table.first, table.targets.iter().map(|target| target.0).collect::<Vec<_>>())
});
impl Immediate for i32 {}
impl Immediate for crate::Literal {}
impl Immediate for crate::Comparison {}
impl Immediate for crate::TypeTest {}
impl Immediate for crate::StoreMode {}
impl Immediate for crate::HoleError {}
impl Immediate for crate::RuntimeFunction {}

impl Body {
    /// One instruction as text, such as `r5 = GetNamed["x"] r4`.
    pub fn describe(&self, instruction: Instruction) -> String {
        let mut line = instruction.output().map_or(String::new(), |output| format!("{output} = "));
        line += instruction.name();
        let immediates = instruction.immediates(self);
        if !immediates.is_empty() {
            line += &format!("[{}]", immediates.join(", "));
        }
        let mut separator = " ";
        instruction.for_each_input(|input| line += &format!("{}{input}", std::mem::replace(&mut separator, ", ")));
        if let Some(target) = instruction.target() {
            line += &format!(" -> {}", target.0);
        }
        line
    }
}

impl Display for Body {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for (pc, &instruction) in self.instructions.iter().enumerate() {
            writeln!(out, "{pc:<3} {}", self.describe(instruction))?;
        }
        self.handlers.iter().try_for_each(|it| writeln!(out, "try {}..{} -> {}", it.start.0, it.end.0, it.catch.0))
    }
}
