//! Describes deoptimizations. The interpreter has not yet re-executed the instruction, so its feedback still shows what
//! the optimized code speculated on, and its operands are the values that failed the check.

use propfan_codegen::graph::Origin;
use propfan_codegen::inspect::SourceMap;
use propfan_jit::{DeoptCause, DeoptInfo};
use propfan_vm::bytecode::{Instruction, Pc, Reg};
use propfan_vm::cache::{AccessFlags, CallTarget, PropertySite};
use propfan_vm::{Code, ElementType, ElementsKind, Function, Native, Op, ShapeId, TypeFeedback, TypedArray, Value};

use super::{FindingText, descriptions};
use crate::catalog::display_name;

const STABLE_TYPE_ADVICE: &str = "Keep to one type here: convert values where they enter the program.";

/// Returns the instruction in user code to which `exit` is attributed, and its description. `frames` has the function
/// of each frame in `map`.
pub fn describe_deoptimization(
    exit: &DeoptInfo,
    map: &SourceMap,
    frames: &[Code],
) -> (Option<(Code, Pc)>, FindingText) {
    let check = map.deopt_exits.iter().find(|&&(id, _)| id == exit.id).map(|&(_, origin)| origin);
    let (origin, text) = match exit.cause {
        DeoptCause::InsufficientFeedback => {
            (exit.resumes_at, FindingText::new("This code had never run, so the optimizer had left it out."))
        }
        DeoptCause::Threw => (
            exit.resumes_at,
            FindingText::new("This threw to a `catch` that had never run, and that the optimizer had left out."),
        ),
        DeoptCause::CheckFailed(reason) => {
            let origin = check.unwrap_or(exit.resumes_at);
            let failure = FailedCheck { exit, origin, code: frames[origin.frame.index()] };
            (
                origin,
                failure.describe().unwrap_or_else(|| {
                    FindingText::new(format!("A speculation of the optimized code failed here: {reason}."))
                }),
            )
        }
    };
    let mut call_chain = map.with_callers(origin).map(|origin| (frames[origin.frame.index()], Pc(origin.instruction)));
    (call_chain.find(|(code, _)| !code.is_builtin()), text)
}

/// A failed check, at the instruction `origin` of `code`.
struct FailedCheck<'a> {
    exit: &'a DeoptInfo<'a>,
    origin: Origin,
    code: Code,
}

fn describe_operator(instruction: Instruction) -> Option<&'static str> {
    use Instruction::*;
    Some(match instruction {
        Add { .. } => "`+`",
        Subtract { .. } | Negate { .. } => "`-`",
        Multiply { .. } => "`*`",
        Divide { .. } => "`/`",
        Remainder { .. } => "`%`",
        Power { .. } => "`**`",
        Increment { .. } | Decrement { .. } | ToNumeric { .. } => "This count",
        BitAnd { .. } | BitOr { .. } | BitXor { .. } | BitNot { .. } => "This bitwise operator",
        ShiftLeft { .. } | ShiftRight { .. } | ShiftRightUnsigned { .. } => "This shift",
        Compare { .. } | JumpIfEqual { .. } | JumpIfStrictEqual { .. } => "This comparison",
        JumpIfLess { .. } | JumpIfLessOrEqual { .. } | JumpIfGreater { .. } | JumpIfGreaterOrEqual { .. } => {
            "This comparison"
        }
        Switch { .. } => "This `switch`",
        _ => return None,
    })
}

fn describe_elements_kind(kind: ElementsKind) -> String {
    match ElementType::of(kind) {
        Some(element) => format!("`{element:?}Array`"),
        None if kind.is_sparse() => "a sparse array".into(),
        None => {
            let contents = if kind.has(ElementsKind::TAGGED) {
                "any values"
            } else if kind.has(ElementsKind::DOUBLE) {
                "numbers"
            } else {
                "integers"
            };
            format!("an array of {contents}{}", if kind.has(ElementsKind::HOLEY) { " with holes" } else { "" })
        }
    }
}

impl FailedCheck<'_> {
    fn pc(&self) -> Pc {
        Pc(self.origin.instruction)
    }

    fn op(&self) -> &Op {
        &self.code.code_block().ops[self.pc().index()]
    }

    /// Returns the value that `register` had at the check, if it is known. A check that was hoisted out of a loop
    /// resumes at the loop header, where only the registers that the loop never writes are known.
    fn register_value(&self, register: Reg) -> Option<Value> {
        let (resumes_at, ops) = (self.exit.resumes_at, &self.code.code_block().ops);
        let is_unchanged = || match ops[resumes_at.instruction as usize].instruction {
            Instruction::LoopHeader { back_edge }
                if (resumes_at.instruction..back_edge.0).contains(&self.origin.instruction) =>
            {
                ops[resumes_at.instruction as usize..back_edge.index()]
                    .iter()
                    .all(|op| op.instruction.output() != Some(register))
            }
            _ => false,
        };
        let is_known = resumes_at == self.origin || resumes_at.frame == self.origin.frame && is_unchanged();
        (is_known && self.exit.live.contains(&register)).then(|| self.exit.frame.get(register))
    }

    fn describe(&self) -> Option<FindingText> {
        use Instruction::*;
        match self.op().instruction {
            GetNamed { object, .. } | GetPrivate { object, .. } => self.describe_shape_mismatch(object),
            SetNamed { object, value, .. } | SetPrivate { object, value, .. } => {
                self.describe_shape_mismatch(object).or_else(|| self.describe_store_mismatch(value))
            }
            GetKeyed { object, key, .. } => self.describe_keyed_access(object, key),
            SetKeyed { object, key, value, .. } => {
                self.describe_keyed_access(object, key).or_else(|| self.describe_store_mismatch(value))
            }
            Call { callee, .. } | Construct { callee, .. } => self.describe_callee_mismatch(callee),
            instruction => self.describe_operand_mismatch(describe_operator(instruction)?),
        }
    }

    fn property_site(&self) -> &PropertySite {
        self.code.code_block().property_site(self.op())
    }

    fn describe_receiver(&self) -> String {
        descriptions::describe_accessed_object(self.code, self.pc())
    }

    fn describe_shape_mismatch(&self, object: Reg) -> Option<FindingText> {
        let value = self.register_value(object);
        let expected: Vec<_> =
            self.property_site().cases().filter(|case| Some(case.shape) != value.map(ShapeId::of)).collect();
        let is_new = value.is_some() && expected.len() == self.property_site().cases().count();
        if expected.is_empty()
            || !is_new && !matches!(self.exit.cause, DeoptCause::CheckFailed(reason) if reason.contains("shape"))
        {
            return None;
        }
        let mut shapes: Vec<_> = expected.iter().map(descriptions::describe_receiver).collect();
        let (expected_text, actual) = (
            if shapes.len() > 2 {
                format!("one of {} shapes", shapes.len())
            } else {
                descriptions::join_with_conjunction(&shapes, "or")
            },
            value.map(descriptions::describe_value),
        );
        let same_keys_note = if actual.as_ref().is_some_and(|actual| shapes.contains(actual)) {
            ", but made elsewhere or from another prototype"
        } else {
            ""
        };
        let message = format!(
            "{} was {expected_text} until here, then {}{same_keys_note}.",
            self.describe_receiver(),
            actual.as_deref().unwrap_or("something else")
        );
        let actual_shape = value.and_then(Value::as_object).map(|object| object.shape());
        let advice = actual_shape.map_or(STABLE_TYPE_ADVICE, |actual_shape| {
            descriptions::shape_advice(
                [actual_shape].into_iter().chain(expected.iter().filter_map(|case| case.receiver_shape())),
            )
        });
        shapes.extend(actual);
        Some(FindingText { message, advice: value.is_some().then_some(advice), shapes })
    }

    fn describe_store_mismatch(&self, value: Reg) -> Option<FindingText> {
        let DeoptCause::CheckFailed(reason) = self.exit.cause else { return None };
        let value = descriptions::describe_value(self.register_value(value)?);
        Some(FindingText::new(format!("The optimized code did not expect this store of {value}: {reason}.")))
    }

    fn describe_keyed_access(&self, object: Reg, key: Reg) -> Option<FindingText> {
        let (site, key) = (self.property_site(), self.register_value(key));
        if let Some(name) = site.key.get() {
            let is_different =
                key.and_then(Value::as_string).is_some_and(|key| key.to_string_lossy() != name.to_string());
            return if is_different {
                Some(FindingText::new(format!("The key was always `{name}` until here, then another.")))
            } else {
                self.describe_shape_mismatch(object)
            };
        }
        if let Some(key) = key.filter(|key| key.as_number().is_none_or(|number| number.fract() != 0.0))
            && !site.accesses().has(AccessFlags::NAMED)
        {
            return Some(FindingText::with_advice(
                format!("The index was an integer until here, then {}.", descriptions::describe_value(key)),
                STABLE_TYPE_ADVICE,
            ));
        }
        let (object, text) = (self.register_value(object)?, self.describe_receiver());
        let (kind, length) =
            match (object.as_object().and_then(|it| it.as_array()), object.downcast::<Native<TypedArray>>()) {
                (Some(array), _) => (Some(array.elements_kind()), Some(array.len())),
                (_, Some(array)) => (Some(array.element_type().elements_kind()), Some(array.length())),
                _ => (None, object.as_string().map(|string| string.len())),
            };
        if let Some((index, length)) = key.and_then(Value::as_number).zip(length)
            && !(0.0..length as f64).contains(&index)
            && !site.accesses().has(AccessFlags::OUT_OF_BOUNDS.or(AccessFlags::APPEND))
        {
            let message =
                format!("{text} was indexed within its bounds until here, then at {index} with a length of {length}.");
            return Some(FindingText::with_advice(message, "Test the index against the length first."));
        }
        let untyped = site.kind_bits().map(|(any, _)| ElementsKind(any));
        let expected: Vec<_> =
            site.element_types().map(ElementType::elements_kind).chain(untyped).map(describe_elements_kind).collect();
        let actual = kind.map_or_else(|| descriptions::describe_value(object), describe_elements_kind);
        (!expected.is_empty() && !expected.contains(&actual)).then(|| {
            let message = format!(
                "{text} was {} until here, then {actual}.",
                descriptions::join_with_conjunction(&expected, "or")
            );
            FindingText::with_advice(message, "Pass one kind of array to this code.")
        })
    }

    fn describe_callee_mismatch(&self, callee: Reg) -> Option<FindingText> {
        let actual = self.register_value(callee)?;
        let expected = match self.code.code_block().call_site(self.op()).target() {
            CallTarget::Monomorphic(function) if actual != function.into() => {
                descriptions::describe_value(function.into())
            }
            CallTarget::Closures(code) if actual.downcast().map(Function::code) != Some(code) => {
                format!("`{}`", display_name(code.template()))
            }
            _ => return None,
        };
        let text = self
            .code
            .code_block()
            .body
            .callee_text(self.pc())
            .filter(|text| !self.code.is_builtin() && !text.contains('`'));
        let (subject, actual) =
            (text.map_or("The callee".into(), |text| format!("`{text}`")), descriptions::describe_value(actual));
        Some(FindingText::new(if actual == expected {
            format!(
                "{subject} was always the same function until here, then another closure or a function of the same name."
            )
        } else {
            format!("{subject} was {expected} until here, then {actual}.")
        }))
    }

    fn describe_operand_mismatch(&self, operator: &str) -> Option<FindingText> {
        const KINDS: [(TypeFeedback, &str); 6] = [
            (TypeFeedback::DOUBLE, "numbers"),
            (TypeFeedback::STRING, "strings"),
            (TypeFeedback::BOOLEAN, "booleans"),
            (TypeFeedback::NULLISH, "null or undefined"),
            (TypeFeedback::OBJECT, "objects"),
            (TypeFeedback::OTHER, "BigInts or symbols"),
        ];
        let mut operands = Vec::new();
        self.op().instruction.for_each_input(|register| operands.push(self.register_value(register)));
        let operands: Vec<Value> = operands.into_iter().flatten().collect();
        let (feedback, actual) = (
            self.op().type_feedback(),
            operands.iter().map(|&value| descriptions::describe_value(value)).collect::<Vec<_>>().join(" and "),
        );
        let expected: Vec<String> =
            KINDS.iter().filter(|(kind, _)| feedback.has(*kind)).map(|(_, name)| name.to_string()).collect();
        let is_int = |value: &Value| value.as_number().is_some_and(|number| Value::number(number).is_int());
        if matches!(self.exit.cause, DeoptCause::CheckFailed(reason) if reason.contains("result"))
            && !operands.is_empty()
            && operands.iter().all(is_int)
        {
            let message = format!("{operator} gave only 32-bit integers until here, but not for {actual}.");
            return Some(FindingText::with_advice(
                message,
                "If the result may wrap or be rounded down, say so with `| 0` or `Math.imul`.",
            ));
        }
        let expected_text = if expected.is_empty() {
            "32-bit integers".into()
        } else {
            descriptions::join_with_conjunction(&expected, "or")
        };
        let is_new = operands.iter().any(|&value| {
            !TypeFeedback::of(value).is_subset_of(if expected.is_empty() { TypeFeedback::INT } else { feedback })
        });
        is_new.then(|| {
            FindingText::with_advice(
                format!("{operator} met only {expected_text} until here, then {actual}."),
                STABLE_TYPE_ADVICE,
            )
        })
    }
}
