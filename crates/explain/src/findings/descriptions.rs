//! Formats shapes, values and expressions for the messages of findings. Nothing here runs a script or allocates a cell.

use propfan_vm::bytecode::Pc;
use propfan_vm::cache::AccessCase;
use propfan_vm::{CellKind, Code, Object, Shape, ShapeFlags, ShapeId, Value};

const MAX_KEYS: usize = 9;
const MAX_EXPRESSION_BYTES: usize = 60;

pub const PROPERTY_ORDER_ADVICE: &str = "Give these objects their properties in one order, so that they share a shape.";
pub const SINGLE_SHAPE_ADVICE: &str =
    "Make these objects in one place, each with all its properties from the start, so that they share a shape.";

/// Returns the property names of `shape`, without the engine's internal private keys.
pub fn property_names(shape: Shape) -> Vec<String> {
    shape
        .fields()
        .iter()
        .filter_map(|field| field.key())
        .filter(|key| !key.is_private() || key.to_string().starts_with('#'))
        .map(|key| key.to_string())
        .collect()
}

/// Formats `shape` like `Point {x, y}`.
pub fn describe_shape(shape: Shape) -> String {
    let mut keys = if shape.has(ShapeFlags::DICTIONARY) { vec!["a dictionary".into()] } else { property_names(shape) };
    if keys.len() > MAX_KEYS {
        let omitted = MAX_KEYS / 2..keys.len() - MAX_KEYS / 2;
        keys.splice(omitted.clone(), [format!("… {} more …", omitted.len())]);
    }
    match shape.prototype().map(Object::class_name).filter(|class| class != "Object") {
        None => format!("{{{}}}", keys.join(", ")),
        Some(class) if keys.is_empty() && shape.kind() != CellKind::Object => class,
        Some(class) => format!("{class} {{{}}}", keys.join(", ")),
    }
}

pub fn describe_receiver(case: &AccessCase) -> String {
    match case.shape {
        ShapeId::STRING => "a string".into(),
        ShapeId::SYMBOL => "a symbol".into(),
        ShapeId::BIGINT => "a BigInt".into(),
        ShapeId::NUMBER => "a number".into(),
        ShapeId::BOOLEAN => "a boolean".into(),
        _ => case.receiver_shape().map_or("null or undefined".into(), describe_shape),
    }
}

/// Formats `value`. The contents of a string are omitted, because they may be secret.
pub fn describe_value(value: Value) -> String {
    match value.as_object() {
        Some(function) if function.is_callable() => match function.function_name().as_str() {
            "" => "an anonymous function".into(),
            name => format!("`{name}`"),
        },
        Some(object) => describe_shape(object.shape()),
        None if value.as_string().is_some() => "a string".into(),
        None if !value.is_int() && value.as_number().is_some_and(|number| Value::number(number).is_int()) => {
            format!("{} kept as a float", value.describe())
        }
        None => value.describe(),
    }
}

/// Returns the advice for a site that has seen `shapes`.
pub fn shape_advice(shapes: impl Iterator<Item = Shape>) -> &'static str {
    let keyed: Vec<_> = shapes.map(property_names).collect();
    let is_reordered =
        |a: &Vec<String>, b: &Vec<String>| a != b && a.len() == b.len() && a.iter().all(|key| b.contains(key));
    if keyed.len() > 1 && keyed.iter().skip(1).any(|other| is_reordered(&keyed[0], other)) {
        PROPERTY_ORDER_ADVICE
    } else {
        SINGLE_SHAPE_ADVICE
    }
}

/// Returns the source of the receiver of the property access at `pc` in backticks, such as the `a.b[i]` of `a.b[i].c`.
/// If the source cannot be determined, returns "The object".
pub fn describe_accessed_object(code: Code, pc: Pc) -> String {
    let (source, offset) = (code.template().source.bytes(), code.code_block().body.position(pc) as usize);
    let parts = if code.is_builtin() { None } else { source.split_at_checked(offset) };
    let text = parts.and_then(|(before, after)| {
        let before = if after.starts_with(b"[") { before } else { before.trim_ascii_end().strip_suffix(b".")? };
        last_operand(before.trim_ascii_end().strip_suffix(b"?").unwrap_or(before).trim_ascii_end())
    });
    text.map_or("The object".into(), |text| format!("`{text}`"))
}

/// Returns the member or call expression at the end of `text`, if it is short and on one line.
fn last_operand(text: &[u8]) -> Option<&str> {
    let mut depth = 0_usize;
    let is_part = |&&byte: &&u8| {
        match byte {
            b')' | b']' => depth += 1,
            b'(' | b'[' if depth > 0 => depth -= 1,
            _ => return depth > 0 || byte.is_ascii_alphanumeric() || b"_$.#".contains(&byte) || !byte.is_ascii(),
        }
        true
    };
    let length = text.iter().rev().take(MAX_EXPRESSION_BYTES).take_while(is_part).count();
    let operand = std::str::from_utf8(&text[text.len() - length..]).ok()?.trim_start_matches("...");
    let is_whole = length < MAX_EXPRESSION_BYTES && !operand.is_empty() && !operand.starts_with('.');
    Some(operand).filter(|operand| is_whole && !operand.contains(['\n', '`']))
}

/// Joins `items` like `a, b or c`, with `conjunction` before the last.
pub fn join_with_conjunction(items: &[String], conjunction: &str) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => format!("{} {conjunction} {last}", others.join(", ")),
        _ => items.concat(),
    }
}
