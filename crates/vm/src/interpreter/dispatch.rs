//! The dispatch loop. It runs the fast path of each instruction inline, and calls `execute` for the slow path.
//!
//! A call from one interpreted function to another pushes a frame and stays in the loop. Registers and jump targets are
//! not bounds-checked: the bytecode compiler emits only valid ones, which debug builds verify.

use propfan_bytecode::{Comparison, Instruction, Pc, Reg};

use super::execute::{call_value, construct_value, execute};
use crate::execution::frame::FrameKind;
use crate::for_in::EnumCache;
use crate::operators::compare_numbers;
use crate::{
    BinaryOperator, Completion, Context, Frame, Function, Object, Op, OsrOutcome, PropertyCell, Slots, TypeFeedback,
    Value,
};

/// Gathers the register list of the frame's current instruction, and runs its slow path.
#[inline(never)]
fn execute_in_frame(cx: &Context, frame: &Frame, op: &Op, a: Value, b: Value, c: Value) -> Completion {
    let list = match op.instruction {
        Instruction::NewObject { values, .. } | Instruction::NewArray { values, .. } => frame.get_registers(values),
        Instruction::Runtime { arguments, .. } => frame.get_registers(arguments),
        _ => frame.arguments(),
    };
    execute(cx, frame.code, op, [a, b, c], list)
}

#[inline(always)]
pub(super) fn get_scope_at_depth(mut scope: Value, depth: u16) -> Slots {
    // SAFETY: the bytecode compiler emits only a `scope` that is `Slots` with at least `depth` ancestors, and slot 0 of
    // each scope is its parent.
    unsafe {
        for _ in 0..depth {
            scope = (*scope.downcast_unchecked::<Slots>().data()).get();
        }
        scope.downcast_unchecked()
    }
}

/// Runs the innermost frame from its current instruction until it returns, and pops it. If `start` is an error, that
/// instruction has just thrown.
pub fn run(cx: &Context, mut frame: &Frame, start: Completion<()>) -> Completion {
    let mut throwing = start.is_err();
    loop {
        if throwing {
            frame = unwind(cx, frame)?;
        }
        match dispatch(cx, frame) {
            Ok(result) => return Ok(result),
            // SAFETY: the frame that threw is the top of the chain, since all its callees have returned. After a panic,
            // `innermost_frame` returns `frame`, which is not yet popped.
            Err(crate::Throw) => (frame, throwing) = (unsafe { &*innermost_frame(cx, frame) }, true),
        }
    }
}

/// The frame to unwind from. A panic loses the frame chain; unwinding then starts at the loop's `first` frame.
fn innermost_frame(cx: &Context, first: &Frame) -> *const Frame {
    if cx.stack_guard.termination() == Some(crate::Termination::Panic) {
        first
    } else {
        cx.call_stack.top_frame.get().cast()
    }
}

/// Pops frames until one has a handler, and sets that frame's instruction to the handler. It fails once the loop's
/// first frame is popped.
#[cold]
fn unwind<'a>(cx: &Context, mut frame: &'a Frame) -> Completion<&'a Frame> {
    loop {
        let may_catch = !cx.stack_guard.is_terminating() && frame.header.kind.get() == FrameKind::Interpreted;
        if may_catch && let Some(handler) = frame.code.code_block().body.handler_for(frame.pc()) {
            frame.set_pc(handler);
            return Ok(frame);
        }
        cx.call_stack.pop_frame(frame);
        if !frame.returns_to_loop {
            return Err(crate::Throw);
        }
        // SAFETY: `returns_to_loop` is set, so the caller is a live `Frame` of this loop.
        frame = unsafe { &*frame.header.caller.cast() };
    }
}

#[cold]
fn report_hot_loop(cx: &Context, frame: &Frame) -> OsrOutcome {
    frame.code.set_budget(i32::MAX);
    cx.compiler().map_or(OsrOutcome::NotEntered, |compiler| compiler.on_hot_loop(cx, frame, frame.pc()))
}

/// Runs until the loop's first frame returns, or any frame throws.
#[inline(never)]
fn dispatch<'a>(cx: &'a Context, mut frame: &'a Frame) -> Completion {
    use Instruction::*;

    let mut next: *const Op = frame.op.get();
    let mut code_block = frame.code.code_block();
    loop {
        // SAFETY: compiled bytecode neither jumps out of its body nor runs off the end, which debug builds verify.
        let op = unsafe { &*next };
        next = next.wrapping_add(1);

        macro_rules! jump {
            ($target:expr) => {{
                let target: Pc = $target;
                next = code_block.ops.as_ptr().wrapping_add(target.index());
                continue;
            }};
        }
        macro_rules! branch {
            ($condition:expr, $target:expr) => {
                if $condition {
                    op.record_branch(true);
                    jump!($target)
                } else {
                    op.record_branch(false);
                }
            };
        }
        macro_rules! slow_path {
            () => {
                slow_path!(Value::UNDEFINED)
            };
            ($a:expr) => {
                slow_path!($a, Value::UNDEFINED)
            };
            ($a:expr, $b:expr) => {
                slow_path!($a, $b, Value::UNDEFINED)
            };
            ($a:expr, $b:expr, $c:expr) => {
                call_out!(execute_in_frame(cx, frame, op, $a, $b, $c))
            };
        }
        macro_rules! call_out {
            ($call:expr) => {{
                frame.op.set(op);
                $call?
            }};
        }
        macro_rules! try_fast {
            ($fast:expr, $slow:expr) => {
                match $fast {
                    Some(result) => result,
                    None => $slow,
                }
            };
        }
        macro_rules! integer {
            ($operator:ident, $a:expr, $b:expr, $otherwise:expr) => {
                try_fast!(
                    $a.as_int()
                        .zip($b.as_int())
                        .and_then(|(a, b)| BinaryOperator::$operator.try_apply_to_int32s(a, b))
                        .map(Value::int),
                    $otherwise
                )
            };
        }
        macro_rules! binary {
            ($operator:ident, $dst:expr, $lhs:expr, $rhs:expr) => {{
                let (a, b) = (frame.get($lhs), frame.get($rhs));
                frame.set($dst, integer!($operator, a, b, slow_path!(a, b)))
            }};
        }
        macro_rules! arithmetic {
            ($operator:ident, $dst:expr, $lhs:expr, $rhs:expr) => {{
                let (a, b) = (frame.get($lhs), frame.get($rhs));
                let result = integer!(
                    $operator,
                    a,
                    b,
                    match (a.as_number(), b.as_number()) {
                        (Some(x), Some(y)) if !(a.is_int() && b.is_int()) => {
                            op.record_types(TypeFeedback::DOUBLE.or(TypeFeedback::OVERFLOW));
                            Value::pure_double(BinaryOperator::$operator.apply_to_numbers(x, y))
                        }
                        _ => slow_path!(a, b),
                    }
                );
                frame.set($dst, result)
            }};
        }
        macro_rules! compare_and_jump {
            ($comparison:ident, $lhs:expr, $rhs:expr, $expect:expr, $target:expr) => {{
                let (a, b) = (frame.get($lhs), frame.get($rhs));
                let comparison_result =
                    try_fast!(try_compare_fast(op, Comparison::$comparison, a, b), slow_path!(a, b) == Value::TRUE);
                branch!(comparison_result == $expect, $target)
            }};
        }
        macro_rules! enter_frame {
            ($function:expr, $this:expr, $arguments:expr, $new_target:expr, $dst:expr, $constructs:expr) => {{
                let callee = cx.push_frame($function, $this, frame.get_registers($arguments), $new_target)?;
                (callee.result, callee.returns_to_loop, callee.is_construct_call) = ($dst, true, $constructs);
                frame = callee;
                (next, code_block) = (frame.op.get(), frame.code.code_block());
            }};
        }
        macro_rules! leave_frame {
            ($result:expr) => {{
                let mut result: Value = $result;
                cx.call_stack.pop_frame(frame);
                if !frame.returns_to_loop {
                    return Ok(result);
                }
                if frame.is_construct_call && !result.is_object() {
                    result = frame.get(Reg::THIS);
                }
                let dst = frame.result;
                // SAFETY: `returns_to_loop` is set, so the caller is a live `Frame` of this loop.
                frame = unsafe { &*frame.header.caller.cast() };
                frame.set(dst, result);
                (next, code_block) = (frame.op.get().wrapping_add(1), frame.code.code_block());
            }};
        }

        match op.instruction {
            Move { dst, src } => frame.set(dst, frame.get(src)),
            LoadLiteral { dst, literal } => frame.set(dst, Value::literal(literal)),
            LoadInt { dst, value } => frame.set(dst, Value::int(value)),
            LoadConstant { dst, constant } => frame.set(dst, code_block.constant(constant)),
            CoerceThis { dst, src } | ToObject { dst, src } => {
                let value = frame.get(src);
                frame.set(dst, if value.is_object() { value } else { slow_path!(value) });
            }

            LoadScope { dst, scope, depth, slot, .. } => {
                frame.set(dst, get_scope_at_depth(frame.get(scope), depth).get(slot.index() + 1))
            }
            StoreScope { scope, value, depth, slot } => {
                get_scope_at_depth(frame.get(scope), depth).set(slot.index() + 1, frame.get(value))
            }
            LoadCell { dst, cell } => frame.set(dst, frame.get(cell).downcast().map_or(Value::HOLE, PropertyCell::get)),
            CheckInitialized { value, .. } if frame.get(value).is_hole() => _ = slow_path!(Value::HOLE),
            CheckInitialized { .. } => {}
            GetGlobal { dst, .. } => frame
                .set(dst, try_fast!(code_block.property_site(op).global_cell().map(PropertyCell::get), slow_path!())),
            SetGlobal { value, .. } => match code_block.property_site(op).global_cell() {
                Some(cell) => cell.set(cx, frame.get(value)),
                None => _ = slow_path!(frame.get(value)),
            },

            Add { dst, lhs, rhs } => arithmetic!(Add, dst, lhs, rhs),
            Subtract { dst, lhs, rhs } => arithmetic!(Subtract, dst, lhs, rhs),
            Multiply { dst, lhs, rhs } => arithmetic!(Multiply, dst, lhs, rhs),
            Divide { dst, lhs, rhs } => arithmetic!(Divide, dst, lhs, rhs),
            Remainder { dst, lhs, rhs } => binary!(Remainder, dst, lhs, rhs),
            BitAnd { dst, lhs, rhs } => binary!(BitAnd, dst, lhs, rhs),
            BitOr { dst, lhs, rhs } => binary!(BitOr, dst, lhs, rhs),
            BitXor { dst, lhs, rhs } => binary!(BitXor, dst, lhs, rhs),
            ShiftLeft { dst, lhs, rhs } => binary!(ShiftLeft, dst, lhs, rhs),
            ShiftRight { dst, lhs, rhs } => binary!(ShiftRight, dst, lhs, rhs),
            ShiftRightUnsigned { dst, lhs, rhs } => binary!(ShiftRightUnsigned, dst, lhs, rhs),
            Increment { dst, src } => {
                frame.set(dst, integer!(Add, frame.get(src), Value::int(1), slow_path!(frame.get(src))))
            }
            Decrement { dst, src } => {
                frame.set(dst, integer!(Subtract, frame.get(src), Value::int(1), slow_path!(frame.get(src))))
            }
            ToNumber { dst, src } | ToNumeric { dst, src } => {
                let value = frame.get(src);
                frame.set(dst, if value.is_int() { value } else { slow_path!(value) });
            }
            Not { dst, src } => frame.set(dst, (!to_boolean_with_feedback(op, frame.get(src))).into()),
            Test { dst, value, test, expect } => {
                frame.set(dst, (frame.get(value).passes_type_test(test) == expect).into())
            }
            Compare { dst, lhs, rhs, comparison, expect } => {
                let (a, b) = (frame.get(lhs), frame.get(rhs));
                frame.set(
                    dst,
                    try_fast!(try_compare_fast(op, comparison, a, b).map(|it| (it == expect).into()), slow_path!(a, b)),
                );
            }

            GetNamed { dst, object, .. } => {
                let (site, object) = (code_block.property_site(op), frame.get(object));
                frame.set(dst, try_fast!(site.try_get_fast(object), call_out!(site.get_named(cx, object))));
            }
            SetNamed { object, value, mode, .. } => {
                let (site, object, value) = (code_block.property_site(op), frame.get(object), frame.get(value));
                try_fast!(
                    site.try_set_fast(cx, object, value),
                    call_out!(site.set_named(cx, object, site.name(), value, mode))
                );
            }
            GetKeyed { dst, object, key } => {
                let (site, object, key) = (code_block.property_site(op), frame.get(object), frame.get(key));
                frame.set(
                    dst,
                    try_fast!(site.try_get_element_fast(object, key), call_out!(site.get_keyed(cx, object, key))),
                );
            }
            SetKeyed { object, key, value, mode } => {
                let (site, object, key, value) =
                    (code_block.property_site(op), frame.get(object), frame.get(key), frame.get(value));
                try_fast!(
                    site.try_set_element_fast(object, key, value),
                    call_out!(site.set_keyed(cx, object, key, value, mode))
                );
            }

            Call { dst, callee, this, arguments } => {
                frame.op.set(op);
                let callee = code_block.call_site(op).record_call(cx, frame.code, frame.get(callee));
                match prepare_interpreted_call(cx, callee)? {
                    Some(function) => enter_frame!(function, frame.get(this), arguments, Value::UNDEFINED, dst, false),
                    None => frame.set(dst, call_value(cx, callee, frame.get(this), frame.get_registers(arguments))?),
                }
            }
            Construct { dst, callee, new_target, arguments } => {
                frame.op.set(op);
                let (callee, new_target) = (frame.get(callee), frame.get(new_target));
                code_block.call_site(op).record_call(cx, frame.code, callee);
                match prepare_interpreted_call(cx, callee)?
                    .filter(|it| it.code().is_constructor())
                    .zip(new_target.as_object())
                {
                    Some((function, target)) => {
                        enter_frame!(function, function.create_this(cx, target)?, arguments, new_target, dst, true)
                    }
                    None => frame.set(dst, construct_value(cx, callee, new_target, frame.get_registers(arguments))?),
                }
            }
            Return { value } => leave_frame!(frame.get(value)),

            ForInLength { dst, keys } => frame.set(dst, EnumCache(get_scope_at_depth(frame.get(keys), 0)).len().into()),
            ForInNext { dst, object, keys, index } => {
                let (object, keys, index) = (frame.get(object), frame.get(keys), frame.get(index));
                let list = EnumCache(get_scope_at_depth(keys, 0));
                let unchanged = object.as_object().map(Object::shape_id) == Some(list.shape_id());
                frame.set(
                    dst,
                    if unchanged { list.key(index.bits() as u32 as usize) } else { slow_path!(object, keys, index) },
                );
            }

            Jump { target } => jump!(target),
            JumpIf { value, target, expect } => {
                branch!(to_boolean_with_feedback(op, frame.get(value)) == expect, target)
            }
            JumpIfTest { value, target, test, expect } => {
                branch!(frame.get(value).passes_type_test(test) == expect, target)
            }
            JumpIfFastArray { value, target, expect } => {
                branch!(frame.get(value).iterates_by_index(cx) == expect, target)
            }
            JumpIfLess { lhs, rhs, target, expect } => compare_and_jump!(Less, lhs, rhs, expect, target),
            JumpIfLessOrEqual { lhs, rhs, target, expect } => compare_and_jump!(LessOrEqual, lhs, rhs, expect, target),
            JumpIfGreater { lhs, rhs, target, expect } => compare_and_jump!(Greater, lhs, rhs, expect, target),
            JumpIfGreaterOrEqual { lhs, rhs, target, expect } => {
                compare_and_jump!(GreaterOrEqual, lhs, rhs, expect, target)
            }
            JumpIfEqual { lhs, rhs, target, expect } => compare_and_jump!(Equal, lhs, rhs, expect, target),
            JumpIfStrictEqual { lhs, rhs, target, expect } => compare_and_jump!(StrictEqual, lhs, rhs, expect, target),
            Switch { value, table } => {
                let (value, table) = (frame.get(value), &code_block.body.switch_tables[table.index()]);
                let case_value = value.as_int().or_else(|| {
                    op.record_types(TypeFeedback::of(value));
                    value.as_number().filter(|&number| f64::from(number as i32) == number).map(|number| number as i32)
                });
                if let Some(&target) =
                    case_value.and_then(|int| table.targets.get(int.wrapping_sub(table.first) as u32 as usize))
                {
                    jump!(target);
                }
            }
            LoopHeader { .. } => {
                call_out!(cx.poll());
                if frame.code.consume_budget(1) {
                    match report_hot_loop(cx, frame) {
                        OsrOutcome::NotEntered => {}
                        OsrOutcome::Finished(Ok(result)) => leave_frame!(result),
                        OsrOutcome::Finished(Err(thrown)) => {
                            // Compiled code has already searched this frame's handlers, so `unwind` must skip them.
                            frame.header.kind.set(FrameKind::ReplacedByOsr);
                            return Err(thrown);
                        }
                        OsrOutcome::Resumed(outcome) => next = outcome.map(|()| frame.op.get())?,
                    }
                }
            }
            Catch { dst } => {
                op.record_branch(true);
                frame.set(dst, call_out!(cx.catch()));
            }
            Throw { value } => call_out!(cx.throw::<()>(frame.get(value))),

            NewObject { dst, .. } | NewArray { dst, .. } | NewRest { dst, .. } | Runtime { dst, .. } => {
                frame.set(dst, slow_path!())
            }
            NewArguments { dst, .. } => frame.set(dst, slow_path!(frame.get(Reg::CALLEE))),
            NewScope { dst, parent: a, .. }
            | CloneScope { dst, scope: a, .. }
            | NewClosure { dst, scope: a, .. }
            | Negate { dst, src: a }
            | BitNot { dst, src: a }
            | ToString { dst, src: a }
            | ToPropertyKey { dst, src: a }
            | TypeOf { dst, src: a }
            | ForInPrepare { dst, object: a } => frame.set(dst, slow_path!(frame.get(a))),
            Power { dst, lhs: a, rhs: b }
            | InstanceOf { dst, value: a, constructor: b }
            | In { dst, key: a, object: b }
            | GetSuper { dst, object: a, receiver: b, .. }
            | GetPrivate { dst, object: a, key: b }
            | Delete { dst, object: a, key: b, .. } => frame.set(dst, slow_path!(frame.get(a), frame.get(b))),
            CallSpread { dst, callee: a, this: b, arguments: c }
            | ConstructSpread { dst, callee: a, new_target: b, arguments: c } => {
                frame.set(dst, slow_path!(frame.get(a), frame.get(b), frame.get(c)));
            }
            StoreCell { cell: a, value: b } | AppendElement { array: a, value: b } => {
                _ = slow_path!(frame.get(a), frame.get(b))
            }
            SetPrivate { object, key, value, .. } => {
                _ = slow_path!(frame.get(object), frame.get(key), frame.get(value))
            }
        }
    }
}

/// Returns `callee` if it is a function that this loop should interpret. It links the code, polls, and counts the call.
#[inline(always)]
fn prepare_interpreted_call(cx: &Context, callee: Value) -> Completion<Option<Function>> {
    let Some(function) = callee.downcast::<Function>() else { return Ok(None) };
    let code = function.code();
    if !code.is_interpreted() {
        if code.is_linked() {
            return Ok(None);
        }
        code.link(cx)?;
    }
    cx.poll()?;
    if code.record_call() {
        function.report_hot(cx);
    }
    Ok(code.is_interpreted().then_some(function))
}

#[inline(always)]
fn to_boolean_with_feedback(op: &Op, value: Value) -> bool {
    value.as_boolean().inspect(|_| op.record_types(TypeFeedback::BOOLEAN)).unwrap_or_else(|| {
        op.record_types(TypeFeedback::of(value));
        value.to_boolean()
    })
}

#[inline(always)]
fn try_compare_fast(op: &Op, comparison: Comparison, a: Value, b: Value) -> Option<bool> {
    if let (Some(a), Some(b)) = (a.as_int(), b.as_int()) {
        op.record_types(TypeFeedback::INT);
        return Some(compare_numbers(comparison, a, b));
    }
    let (first, second) = (a.as_cell()?, b.as_cell()?);
    if !matches!(comparison, Comparison::Equal | Comparison::StrictEqual) {
        return None;
    }
    if a.is_object() && b.is_object() {
        op.record_types(TypeFeedback::OBJECT);
    } else if a.is_string() && b.is_string() && first.flags.get() & second.flags.get() & crate::JsString::ATOM != 0 {
        op.record_types(TypeFeedback::STRING);
    } else {
        return None;
    }
    Some(a == b)
}
