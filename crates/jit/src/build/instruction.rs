//! Dispatches each bytecode instruction to the builder method for it.

use propfan_codegen::graph::{Inputs, Node};
use propfan_vm::bytecode::{Comparison, Instruction, Reg, Regs, RuntimeFunction, StoreMode};
use propfan_vm::{BinaryOperator, TypeFeedback, UnaryOperator, Value};

use super::allocate;
use super::argument_lists;
use super::arguments;
use super::arithmetic;
use super::builtins;
use super::bytecode;
use super::call;
use super::element;
use super::for_in;
use super::instance_of;
use super::loops;
use super::object_spread;
use super::property;
use super::variable;
use super::{BuildResult, Builder, Unreachable};
use crate::ir::{GenericKind, Guard, Op, TypeBitset};

/// Beyond either limit, the rest of the function becomes a deopt exit. The limits bound the time and memory of a
/// compilation, which peeling and large frames would otherwise make quadratic.
const MAX_NODES: usize = 250_000;
const MAX_COPIED_REGISTERS: usize = 8 << 20;

/// Builds the current instruction, and assigns its result to its output register.
pub(super) fn visit_instruction(builder: &mut Builder) -> BuildResult<()> {
    if builder.js_graph.graph.node_count() + builder.js_graph.graph.block_count() > MAX_NODES
        || builder.copied_registers > MAX_COPIED_REGISTERS
    {
        return Err(builder.emit_deoptimize());
    }
    builder.js_graph.graph.set_origin(Some(builder.frame.id.origin(builder.frame.pc)));
    let instruction = builder.frame.op().instruction;
    if builder.options.force_deopts
        && !matches!(instruction, Instruction::Catch { .. } | Instruction::LoopHeader { .. })
    {
        builder.emit(Op::ForcedDeopt, &[]);
    }
    if let Some(result) = build_instruction(builder, instruction)?
        && let Some(dst) = instruction.output()
    {
        builder.frame.registers[dst.index()] = result;
    }
    Ok(())
}

fn register_values(builder: &Builder, registers: Regs) -> Inputs {
    registers.iter().map(|register| builder.get_register(register)).collect()
}

/// The value of `register`, whose type only the bytecode guarantees. While a generator or async function resumes,
/// its registers hold arbitrary values until they are restored. So the value is pinned, which keeps a load through
/// it below the branch that separates the resume paths.
fn get_pinned(builder: &mut Builder, register: Reg) -> Node {
    let value = builder.get_register(register);
    let is_safe = register == Reg::SCOPE || builder.as_constant(value).is_some_and(Value::is_cell);
    if is_safe || !builder.frame.code.template().can_suspend() {
        value
    } else {
        builder.append(Op::TypeGuard(Guard::ControlDependency), &[value])
    }
}

fn negate_unless(builder: &mut Builder, condition: Node, expect: bool) -> Node {
    if expect { condition } else { builder.pure(Op::Not, &[condition]) }
}

/// Builds `instruction`, and returns the value for its output register, if it has one.
fn build_instruction(builder: &mut Builder, instruction: Instruction) -> BuildResult<Option<Node>> {
    use Instruction::*;
    if let Some((operator, _, lhs, rhs)) = BinaryOperator::of(instruction) {
        return arithmetic::build_binary(builder, operator, builder.get_register(lhs), builder.get_register(rhs))
            .map(Some);
    }
    if let Some((operator, _, src)) = UnaryOperator::of(instruction) {
        return Ok(Some(arithmetic::build_unary(builder, operator, builder.get_register(src))));
    }
    let (code_block, op) = (builder.frame.code_block, builder.frame.op());
    let mut compare_and_jump = |comparison, lhs, rhs, expect, target| {
        let condition =
            arithmetic::try_build_comparison(builder, comparison, builder.get_register(lhs), builder.get_register(rhs))
                .unwrap_or_else(|| builder.emit_generic(TypeBitset::BOOLEAN));
        bytecode::build_branch(builder, condition, expect, target).map(|()| None)
    };
    Ok(Some(match instruction {
        JumpIfLess { lhs, rhs, expect, target } => {
            return compare_and_jump(Comparison::Less, lhs, rhs, expect, target);
        }
        JumpIfLessOrEqual { lhs, rhs, expect, target } => {
            return compare_and_jump(Comparison::LessOrEqual, lhs, rhs, expect, target);
        }
        JumpIfGreater { lhs, rhs, expect, target } => {
            return compare_and_jump(Comparison::Greater, lhs, rhs, expect, target);
        }
        JumpIfGreaterOrEqual { lhs, rhs, expect, target } => {
            return compare_and_jump(Comparison::GreaterOrEqual, lhs, rhs, expect, target);
        }
        JumpIfEqual { lhs, rhs, expect, target } => {
            return compare_and_jump(Comparison::Equal, lhs, rhs, expect, target);
        }
        JumpIfStrictEqual { lhs, rhs, expect, target } => {
            return compare_and_jump(Comparison::StrictEqual, lhs, rhs, expect, target);
        }
        JumpIf { value, expect, target } => {
            let condition = arithmetic::build_to_boolean(builder, builder.get_register(value));
            return bytecode::build_branch(builder, condition, expect, target).map(|()| None);
        }
        JumpIfTest { value, test, expect, target } => {
            let condition =
                builder.emit(Op::Test(Guard::Type(TypeBitset::from_type_test(test))), &[builder.get_register(value)]);
            return bytecode::build_branch(builder, condition, expect, target).map(|()| None);
        }
        JumpIfFastArray { value, expect, target } => {
            let condition = element::build_is_fast_array(builder, builder.get_register(value), expect)?;
            return bytecode::build_branch(builder, condition, expect, target).map(|()| None);
        }
        Jump { target } => return Err(builder.jump_to(target)),
        Switch { value, table } => {
            return bytecode::build_switch(builder, builder.get_register(value), table).map(|()| None);
        }
        LoopHeader { back_edge } => {
            loops::open_loop(builder, back_edge);
            return Ok(None);
        }
        Catch { .. } => builder.append(Op::TakeException, &[]),
        Throw { value } => {
            builder.append(Op::SetException, &[builder.get_register(value)]);
            return Err(builder.rethrow());
        }
        Return { value } if builder.frame.inlined.is_some() => {
            let input = builder.join_input(builder.get_register(value));
            builder.frame.returns.push(input);
            return Err(Unreachable);
        }
        Return { value } => {
            builder.js_graph.graph.terminate(builder.block, Op::Return, &[builder.get_register(value)], &[]);
            return Err(Unreachable);
        }

        Move { src, .. } => builder.get_register(src),
        LoadLiteral { literal, .. } => builder.constant(Value::literal(literal)),
        LoadInt { value, .. } => builder.int(value),
        LoadConstant { constant, .. } => builder.constant(code_block.constant(constant)),
        CoerceThis { src, .. } => coerce_this(builder, builder.get_register(src))?,
        ToObject { src, .. } => {
            build_conversion(builder, builder.get_register(src), TypeBitset::OBJECT, TypeFeedback::OBJECT)?
        }
        ToString { src, .. } => arithmetic::try_build_to_string(builder, builder.get_register(src), op.type_feedback())
            .unwrap_or_else(|| builder.emit_generic(TypeBitset::STRING)),
        ToPropertyKey { src, .. } if op.type_feedback() == TypeFeedback::INT && builder.may_speculate() => {
            builder.guard(Guard::Int32, &[builder.get_register(src)])
        }
        ToPropertyKey { src, .. }
            if builder.ty(builder.get_register(src)).is_int32()
                || builder.ty(builder.get_register(src)).is(TypeBitset::SYMBOL) =>
        {
            builder.get_register(src)
        }
        ToPropertyKey { src, .. }
            if builder.ty(builder.get_register(src)).is(TypeBitset::STRING)
                || op.type_feedback() == TypeFeedback::STRING && builder.may_speculate() =>
        {
            builder.guard_type(builder.get_register(src), TypeBitset::STRING)
        }
        ToPropertyKey { .. } => builder.emit_generic(TypeBitset::ANY),
        TypeOf { src, .. } => arithmetic::build_typeof(builder, builder.get_register(src)),
        Not { src, .. } => {
            let condition = arithmetic::build_to_boolean(builder, builder.get_register(src));
            negate_unless(builder, condition, false)
        }
        Test { value, test, expect, .. } => {
            let condition =
                builder.emit(Op::Test(Guard::Type(TypeBitset::from_type_test(test))), &[builder.get_register(value)]);
            negate_unless(builder, condition, expect)
        }
        Compare { lhs, rhs, comparison, expect, .. } => {
            match arithmetic::try_build_comparison(
                builder,
                comparison,
                builder.get_register(lhs),
                builder.get_register(rhs),
            ) {
                Some(condition) => negate_unless(builder, condition, expect),
                None => builder.emit_generic(TypeBitset::BOOLEAN),
            }
        }
        InstanceOf { value, constructor, .. } => {
            instance_of::build_instance_of(builder, builder.get_register(value), builder.get_register(constructor))?
        }

        NewScope { parent, size, .. } => allocate::new_scope(builder, builder.get_register(parent), size),
        CloneScope { scope, size, .. } => {
            let scope = get_pinned(builder, scope);
            allocate::clone_scope(builder, scope, size)
        }
        LoadScope { scope, depth, slot, fixed, .. } => {
            let scope = get_pinned(builder, scope);
            variable::load_variable(builder, scope, depth, slot, fixed)
        }
        StoreScope { scope, value, depth, slot } => {
            let scope = if depth > 0 { get_pinned(builder, scope) } else { builder.get_register(scope) };
            variable::store_variable(builder, scope, depth, slot, builder.get_register(value))
        }
        LoadCell { cell, .. } => variable::load_module_variable(builder, builder.get_register(cell)),
        StoreCell { cell, value } => {
            variable::store_module_variable(builder, builder.get_register(cell), builder.get_register(value))
        }
        CheckInitialized { value, .. }
            if builder.deopt_count() == 0 || !builder.ty(builder.get_register(value)).maybe(TypeBitset::HOLE) =>
        {
            builder.guard_type(builder.get_register(value), TypeBitset::ANY)
        }
        CheckInitialized { .. } => builder.emit_generic(TypeBitset::ANY),
        GetGlobal { .. } => variable::get_global(builder)?,
        SetGlobal { value, .. } => variable::set_global(builder, builder.get_register(value))?,

        GetNamed { object, .. } => property::get_named(
            builder,
            builder.get_register(object),
            builder.get_register(object),
            code_block.property_site(op).name(),
        )?,
        GetSuper { object, receiver, .. } => property::get_named(
            builder,
            builder.get_register(object),
            builder.get_register(receiver),
            code_block.property_site(op).name(),
        )?,
        SetNamed { object, value, mode, .. } => property::set_named(
            builder,
            builder.get_register(object),
            code_block.property_site(op).name(),
            builder.get_register(value),
            mode,
        )?,
        GetKeyed { object, key, .. } => {
            element::get_keyed(builder, builder.get_register(object), builder.get_register(key))?
        }
        SetKeyed { object, key, value, mode } => element::set_keyed(
            builder,
            builder.get_register(object),
            builder.get_register(key),
            builder.get_register(value),
            mode,
        )?,
        GetPrivate { object, key, .. } => match property::constant_key(builder, builder.get_register(key)) {
            Some(key) => property::get_named(builder, builder.get_register(object), builder.get_register(object), key)?,
            None => builder.emit_generic_with(
                GenericKind::MegamorphicPrivateLoad,
                &[builder.get_register(object), builder.get_register(key)],
                TypeBitset::ANY,
            ),
        },
        SetPrivate { object, key, value, .. } => match property::constant_key(builder, builder.get_register(key)) {
            Some(key) => property::set_named(
                builder,
                builder.get_register(object),
                key,
                builder.get_register(value),
                StoreMode::Define,
            )?,
            None => builder.emit_generic(TypeBitset::ANY),
        },
        In { key, object, .. } => element::has_keyed(builder, builder.get_register(object), builder.get_register(key))?,
        Delete { .. } => builder.emit_generic(TypeBitset::BOOLEAN),

        NewObject { values, keys, .. } => allocate::new_object(builder, keys, &register_values(builder, values))?,
        NewArray { values, .. } => allocate::new_array_literal(builder, &register_values(builder, values))?,
        AppendElement { array, value } => {
            argument_lists::append_element(builder, builder.get_register(array), builder.get_register(value))
                .unwrap_or_else(|| builder.emit_generic(TypeBitset::ANY))
        }
        NewClosure { scope, function, .. } => allocate::new_closure(builder, builder.get_register(scope), function),
        NewArguments { sloppy, .. } => arguments::new_arguments(builder, sloppy),
        NewRest { skip, .. } => arguments::new_rest(builder, skip),

        Call { callee, this, arguments, .. } => call::build_call(
            builder,
            builder.get_register(callee),
            builder.get_register(this),
            &register_values(builder, arguments),
        )?,
        Construct { callee, new_target, arguments, .. } => call::build_construct(
            builder,
            builder.get_register(callee),
            builder.get_register(new_target),
            &register_values(builder, arguments),
        )?,
        CallSpread { callee, this, arguments, .. } => {
            match argument_lists::known_elements(builder, builder.get_register(arguments)) {
                Some(arguments) => {
                    call::build_call(builder, builder.get_register(callee), builder.get_register(this), &arguments)?
                }
                None => arguments::forward_arguments(
                    builder,
                    builder.get_register(callee),
                    builder.get_register(this),
                    builder.get_register(arguments),
                )
                .unwrap_or_else(|| builder.emit_generic(TypeBitset::ANY)),
            }
        }
        ConstructSpread { callee, new_target, arguments, .. } => {
            match argument_lists::known_elements(builder, builder.get_register(arguments)) {
                Some(arguments) => call::build_construct(
                    builder,
                    builder.get_register(callee),
                    builder.get_register(new_target),
                    &arguments,
                )?,
                None => arguments::construct_forwarding(
                    builder,
                    builder.get_register(callee),
                    builder.get_register(new_target),
                    builder.get_register(arguments),
                )
                .unwrap_or_else(|| builder.emit_generic(TypeBitset::OBJECT)),
            }
        }
        Runtime { function, arguments, .. } => {
            build_runtime_call(builder, function, &register_values(builder, arguments))?
        }

        ForInPrepare { object, .. } => for_in::for_in_prepare(builder, builder.get_register(object))?,
        ForInLength { keys, .. } => for_in::for_in_length(builder, builder.get_register(keys)),
        ForInNext { object, keys, index, .. } => {
            let (object, keys) = (get_pinned(builder, object), get_pinned(builder, keys));
            for_in::for_in_next(builder, object, keys, builder.get_register(index))
        }
        other => unreachable!("{other:?} is an operator"),
    }))
}

/// Converts the receiver of a sloppy function: nullish becomes the global object, and a primitive is wrapped.
fn coerce_this(builder: &mut Builder, this: Node) -> BuildResult {
    let feedback = builder.frame.op().type_feedback();
    if !builder.ty(this).is(TypeBitset::NULLISH) && !feedback.has(TypeFeedback::NULLISH) {
        return build_conversion(builder, this, TypeBitset::OBJECT, TypeFeedback::OBJECT);
    }
    let is_nullish = builder.emit(Op::Test(Guard::Type(TypeBitset::NULLISH)), &[this]);
    builder.build_diamond(is_nullish, None, |b, is_nullish| match is_nullish {
        true => Ok(b.constant(b.frame.code.realm().global(b.cx))),
        false => build_conversion(b, this, TypeBitset::OBJECT, TypeFeedback::OBJECT.or(TypeFeedback::NULLISH)),
    })
}

/// Builds a conversion that is the identity on values of type `bitset`. It speculates on that type if the feedback is
/// within `unchanged`.
fn build_conversion(builder: &mut Builder, value: Node, bitset: TypeBitset, unchanged: TypeFeedback) -> BuildResult {
    if builder.frame.op().type_feedback().is_subset_of(unchanged)
        && builder.may_speculate()
        && builder.ty(value).maybe(bitset)
    {
        return Ok(builder.guard_type(value, bitset));
    }
    builder.with_slow_path(|b| Ok(b.guard_type(value, bitset)), |b| Ok(b.emit_generic(bitset)))
}

fn build_runtime_call(builder: &mut Builder, function: RuntimeFunction, arguments: &[Node]) -> BuildResult {
    match function {
        RuntimeFunction::GetPrototypeOf if let Some(prototype) = property::known_prototype(builder, arguments[0]) => {
            Ok(prototype)
        }
        RuntimeFunction::StartTypedIteration
            if let Some(start) = builtins::start_typed_iteration(builder, arguments[0], arguments[1]) =>
        {
            start
        }
        RuntimeFunction::IteratedTypedLength
            if let Some(length) = builtins::inline_valid_typed_length(builder, arguments[0]) =>
        {
            length
        }
        RuntimeFunction::AppendSpread
            if let Some(result) = argument_lists::append_spread(builder, arguments[0], arguments[1]) =>
        {
            result
        }
        RuntimeFunction::CloneObject => object_spread::clone_object(builder, arguments[0])
            .unwrap_or_else(|| Ok(builder.emit_generic_with(GenericKind::Runtime, arguments, TypeBitset::ORDINARY))),
        RuntimeFunction::CopyDataProperties
            if let Some(result) = object_spread::copy_properties(builder, [0, 1, 2].map(|index| arguments[index])) =>
        {
            result
        }
        RuntimeFunction::MapArguments if let Some(mapped) = arguments::map_arguments(builder, arguments) => Ok(mapped),
        RuntimeFunction::NewConstantArray => {
            Ok(builder.emit_side_effect_free_call(GenericKind::Runtime, arguments, TypeBitset::ARRAY))
        }
        _ => Ok(builder.emit_generic_with(GenericKind::Runtime, arguments, TypeBitset::ANY_OR_HOLE)),
    }
}
