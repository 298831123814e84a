//! Names and disassembles WebAssembly functions. A listing serves as a function's source: a heading, then one operator
//! per line.

use std::fmt::Write;
use std::ops::Range;

use propfan_wasm::CompiledFunction;
use propfan_wasm::decode::{Entity, FunctionIndex};
use rustc_hash::FxHashMap;
use wasmparser::{FunctionBody, Operator};

/// Deeper blocks are indented no further.
const MAX_INDENT: usize = 24;

pub struct Module {
    /// Any function of the module. It keeps the module alive.
    owner: CompiledFunction,
    names: FxHashMap<usize, String>,
}

impl Module {
    pub fn from_function(function: &CompiledFunction) -> Module {
        let info = function.module();
        let exported = info.exports.iter().filter_map(|export| match export.entity {
            Entity::Function(index) => Some((index, &*export.name)),
            _ => None,
        });
        let names = exported.chain(info.function_names().into_iter().flatten());
        Module { owner: function.clone(), names: names.map(|(index, name)| (index.index(), name.into())).collect() }
    }

    pub fn function_name(&self, function: usize) -> String {
        self.names.get(&function).cloned().unwrap_or_else(|| fallback_function_name(function))
    }

    /// Returns the operators of `function`, each with its byte offset in the module.
    fn operators(&self, function: usize) -> impl Iterator<Item = (Operator<'_>, u32)> {
        let info = self.owner.module();
        let body = FunctionBody::new(info.reader(&info.functions[FunctionIndex::new(function)].body));
        let operators = body.get_operators_reader().into_iter().flat_map(|reader| reader.into_iter_with_offsets());
        operators.map_while(Result::ok).map(|(operator, offset)| (operator, offset as u32))
    }

    /// Returns the offset of each operator of `function`, and the offset range of each loop.
    pub fn scan_offsets(&self, function: usize) -> (Vec<u32>, Vec<Range<u32>>) {
        let (mut offsets, mut loops, mut open) = (Vec::new(), Vec::new(), Vec::new());
        for (operator, offset) in self.operators(function) {
            offsets.push(offset);
            if closes_block(&operator) {
                loops.extend(open.pop().flatten().map(|start| start..offset + 1));
            } else if opens_block(&operator) {
                open.push(matches!(operator, Operator::Loop { .. }).then_some(offset));
            }
        }
        loops.sort_by_key(|it| it.start);
        (offsets, loops)
    }

    pub fn listing(&self, function: usize) -> String {
        let (mut text, mut depth) = (format!("func ${}", self.function_name(function).replace(is_line_break, " ")), 1);
        for (operator, _) in self.operators(function) {
            depth -= usize::from(closes_block(&operator));
            let starts_arm = matches!(operator, Operator::Else | Operator::Catch { .. } | Operator::CatchAll);
            let indent = (depth - usize::from(starts_arm)).min(MAX_INDENT) * 2;
            let _ = write!(text, "\n{:indent$}{}", "", operator_text(&operator));
            depth += usize::from(opens_block(&operator));
        }
        text
    }
}

pub fn fallback_function_name(function: usize) -> String {
    format!("wasm-function[{function}]")
}

fn is_line_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{2028}' | '\u{2029}')
}

fn opens_block(operator: &Operator) -> bool {
    use Operator::*;
    matches!(operator, Block { .. } | Loop { .. } | If { .. } | Try { .. } | TryTable { .. })
}

fn closes_block(operator: &Operator) -> bool {
    matches!(operator, Operator::End | Operator::Delegate { .. })
}

/// Formats `operator` in the text format, with its integer immediates. The name is derived from the `Debug` output:
/// `I32Load8U` becomes `i32.load8_u`.
fn operator_text(operator: &Operator) -> String {
    const FAMILIES: &[&str] = &["local", "global", "memory", "table", "ref", "struct", "array", "data", "elem"];
    let printed = match *operator {
        Operator::F32Const { value } => return format!("f32.const {}", f32::from(value)),
        Operator::F64Const { value } => return format!("f64.const {}", f64::from(value)),
        Operator::BrTable { .. } => return "br_table".into(),
        _ => format!("{operator:?}"),
    };
    let (name, fields) = printed.split_once(' ').unwrap_or((&printed, ""));
    let mut text = String::new();
    for character in name.chars() {
        if character.is_ascii_uppercase() && !text.is_empty() {
            let is_family = FAMILIES.contains(&&*text) || text.as_bytes().get(1).is_some_and(u8::is_ascii_digit);
            text.push(if is_family && !text.contains('.') { '.' } else { '_' });
        }
        text.push(character.to_ascii_lowercase());
    }
    let immediates = fields.split([',', '{', '}']).filter_map(|field| field.trim().split_once(": "));
    for (field, value) in immediates.filter(|(_, value)| value.parse::<i128>().is_ok()) {
        let _ = match (field, value) {
            ("align" | "max_align", _) | ("offset" | "memory", "0") => Ok(()),
            ("offset" | "memory", _) => write!(text, " {field}={value}"),
            _ => write!(text, " {value}"),
        };
    }
    text
}
