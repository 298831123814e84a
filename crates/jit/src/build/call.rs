//! Calls and construct calls: speculates on the callee, then inlines it or calls it directly.

use propfan_codegen::graph::{Inputs, Node};
use propfan_vm::bytecode::Instruction;
use propfan_vm::cache::{CallSite, CallTarget};
use propfan_vm::{BuiltinFunction, BuiltinId, Code, CompilationDependency, Function, Object, Shape, Value};

use super::allocate;
use super::argument_lists;
use super::builtins;
use super::builtins::searches;
use super::inlining;
use super::inlining::MAX_INLINE_DEPTH;
use super::{BuildResult, Builder};
use crate::ir::{Field, Guard, Op, Repr, ShapeSetId, TypeBitset};
use rustc_hash::FxHashMap;

/// The largest argument count of a call that is inlined, or whose list is expanded.
pub(super) const MAX_ARGUMENTS: usize = 32;
/// Limits the nesting of `call`, `apply` and bound functions, which may forward to one another without end.
const MAX_UNWRAPPED_CALLS: usize = 4 * MAX_INLINE_DEPTH;
/// The number of methods that one polymorphic call dispatches on, and of `return`s for which a tail is duplicated.
pub(super) const MAX_TARGETS: usize = 6;

/// What is known of the function values in the graph, which lets calls of them be inlined.
#[derive(Default)]
pub(super) struct KnownFunctions {
    /// For each phi of methods from a polymorphic load: the receiver, and each method with the receiver's shapes for it.
    pub polymorphic_methods: FxHashMap<Node, (Node, Vec<(Node, ShapeSetId)>)>,
    /// The code and the scope of each closure that this graph allocates.
    pub closures: FxHashMap<Node, (Code, Node)>,
    /// The target, the `this` and the arguments of each bound function that this graph allocates.
    pub bound_functions: FxHashMap<Node, Inputs>,
    /// The depth of the calls through `call`, `apply` and bound functions that are being built.
    unwrapped_calls: usize,
}

/// A JavaScript function whose code is known.
#[derive(Clone, Copy)]
pub(super) struct KnownCallee {
    pub closure: Node,
    pub code: Code,
    pub scope: Option<Node>,
}

pub(super) fn call_feedback<'a>(builder: &Builder<'a>) -> Option<&'a CallSite> {
    use Instruction::*;
    let op = builder.frame.op();
    let has_site = matches!(
        op.instruction,
        Call { .. } | Construct { .. } | CallSpread { .. } | ConstructSpread { .. } | InstanceOf { .. }
    );
    has_site.then(|| builder.frame.code_block.call_site(op))
}

/// The code and scope of `callee`, if it is a constant closure or one that this graph allocates.
pub(super) fn known_callee(builder: &mut Builder, callee: Node) -> Option<KnownCallee> {
    if let Some(function) = builder.as_constant(callee).and_then(Value::downcast::<Function>) {
        return Some(KnownCallee {
            closure: callee,
            code: function.code(),
            scope: Some(builder.constant(function.scope())),
        });
    }
    let &(code, scope) = builder.functions.closures.get(&builder.js_graph.skip_identities(callee))?;
    Some(KnownCallee { closure: callee, code, scope: Some(scope) })
}

/// Speculates that `callee` is the target in the call site's feedback. Returns the guarded callee, which may be a
/// constant, and its code if that is known.
pub(super) fn speculate_callee(builder: &mut Builder, callee: Node) -> BuildResult<(Node, Option<KnownCallee>)> {
    let Some(site) = call_feedback(builder) else { return Ok((callee, None)) };
    builder.prune_unless(site.target() != CallTarget::None)?;
    let is_known = builder.as_constant(callee).is_some()
        || known_callee(builder, callee).is_some()
        || builder.functions.bound_functions.contains_key(&builder.js_graph.skip_identities(callee));
    let callee = match site.target() {
        CallTarget::Monomorphic(target) if !is_known && builder.deopt_count() < 2 => {
            builder.guard_value(callee, target)
        }
        CallTarget::Closures(code) if !is_known && builder.deopt_count() < 2 => {
            let closure = builder.guard_type(callee, TypeBitset::CALLABLE);
            let actual_code = builder.load(Field::FUNCTION_CODE, closure);
            builder.guard_value(actual_code, code);
            // Every callable cell has a word at `FUNCTION_CODE`, but only a closure has a scope, so the scope load
            // must stay below the check.
            let closure = builder.append(Op::TypeGuard(Guard::ControlDependency), &[closure]);
            return Ok((closure, Some(KnownCallee { closure, code, scope: None })));
        }
        _ => callee,
    };
    let is_target = builder.as_constant(callee) == Some(site.target.get());
    let callee =
        if is_target && !site.substitute.get().is_hole() { builder.constant(site.substitute.get()) } else { callee };
    Ok((callee, known_callee(builder, callee)))
}

/// Builds a call instruction. If `callee` comes from a polymorphic method load, each method gets its own call.
pub(super) fn build_call(builder: &mut Builder, callee: Node, this: Node, arguments: &[Node]) -> BuildResult {
    if let Some((receiver, methods)) =
        builder.functions.polymorphic_methods.get(&callee).filter(|(_, methods)| methods.len() <= MAX_TARGETS).cloned()
    {
        builder.prune_unless(call_feedback(builder).is_none_or(|site| site.target() != CallTarget::None))?;
        let mut distinct: Vec<Node> = methods.iter().map(|&(method, _)| method).collect();
        distinct.sort_unstable();
        distinct.dedup();
        return builder.build_dispatch(
            &distinct,
            |b, &method| b.pure(Op::ReferenceEqual, &[callee, method]),
            |b, &method, _| {
                let sets =
                    methods.iter().filter(|(other, _)| *other == method).map(|&(_, set)| &b.js_graph.shape_sets[set]);
                let shapes: Vec<_> = sets.clone().flat_map(|set| set.shapes.clone()).collect();
                if sets.clone().all(|set| set.is_stable) && !shapes.iter().any(|shape| shape.is_primitive()) {
                    b.assert_shapes(receiver, &shapes);
                }
                call_value(b, method, this, arguments)
            },
        );
    }
    match speculate_callee(builder, callee)? {
        (_, Some(target)) => call_target(builder, target, this, arguments, None),
        (callee, None) => call_value(builder, callee, this, arguments),
    }
}

pub(super) fn call_constant(builder: &mut Builder, function: Object, this: Node, arguments: &[Node]) -> BuildResult {
    let callee = builder.constant(function);
    call_value(builder, callee, this, arguments)
}

/// Builds a call whose result is the result of the current instruction, without using feedback about `callee`.
pub(super) fn call_value(builder: &mut Builder, callee: Node, this: Node, arguments: &[Node]) -> BuildResult {
    if builder.functions.unwrapped_calls == MAX_UNWRAPPED_CALLS {
        return Ok(call_unknown(builder, callee, this, arguments));
    }
    builder.functions.unwrapped_calls += 1;
    let result = unwrap_call(builder, callee, this, arguments);
    builder.functions.unwrapped_calls -= 1;
    result
}

/// Builds a call of `callee`, looking through bound functions and inlining closures and built-ins where possible.
fn unwrap_call(builder: &mut Builder, callee: Node, this: Node, arguments: &[Node]) -> BuildResult {
    if let Some(target) = known_callee(builder, callee) {
        return call_target(builder, target, this, arguments, None);
    }
    if let Some(&[target, this, ref bound @ ..]) = argument_lists::bound_function_parts(builder, callee).as_deref() {
        return call_value(builder, target, this, &[bound, arguments].concat());
    }
    if let Some(builtin) = builder.as_constant(callee).and_then(BuiltinId::of)
        && builder.may_speculate()
        && is_of_own_realm(builder, callee)
        && builder.options.is_enabled("inline-builtins")
        && let Some(result) = match (builtin, arguments) {
            (BuiltinId::ArrayIncludes | BuiltinId::ArrayIndexOf, &[search_element]) => {
                searches::inline_array_search(builder, builtin, [callee, this, search_element])
            }
            _ => builtins::inline_builtin(builder, builtin, this, arguments),
        }
    {
        return result;
    }
    Ok(call_unknown(builder, callee, this, arguments))
}

/// Emits an indirect call through the entry point of `callee`.
pub(super) fn call_unknown(builder: &mut Builder, callee: Node, this: Node, arguments: &[Node]) -> Node {
    let Some(callee) = guard_callable(builder, callee) else { return builder.emit_generic(TypeBitset::ANY) };
    let (holder, undefined) = (builder.load(Field::FUNCTION_CODE, callee), builder.undefined());
    builder.emit_call(Op::Call, &[&[callee, holder, this, undefined], arguments].concat(), None)
}

/// Guards that `callee` is callable. Returns `None` if the instruction no longer speculates; its slow path then
/// throws the right error.
pub(super) fn guard_callable(builder: &mut Builder, callee: Node) -> Option<Node> {
    (builder.may_speculate() || builder.ty(callee).is(TypeBitset::CALLABLE))
        .then(|| builder.guard_type(callee, TypeBitset::CALLABLE))
}

/// Inlines `target` or calls it directly. With a `new_target`, `this` is the object being constructed, or the hole
/// for a derived constructor.
fn call_target(
    builder: &mut Builder,
    target: KnownCallee,
    this: Node,
    arguments: &[Node],
    new_target: Option<Node>,
) -> BuildResult {
    let constructed = (new_target.is_some() && !target.code.is_derived_constructor()).then_some(this);
    let new_target = new_target.unwrap_or_else(|| builder.undefined());
    let result = if inlining::should_inline(builder, target.code, arguments.len()) {
        inlining::inline_call(builder, target, [this, new_target], arguments, constructed)?
    } else {
        let holder = builder.constant(target.code);
        builder.emit_call(Op::Call, &[&[target.closure, holder, this, new_target], arguments].concat(), constructed)
    };
    let Some(this) = constructed else { return Ok(result) };
    let is_object = builder.emit(Op::Test(Guard::Type(TypeBitset::OBJECT)), &[result]);
    let chosen = builder.pure(Op::Select(Repr::Tagged), &[is_object, result, this]);
    Ok(builder.emit(Op::TypeGuard(Guard::Type(TypeBitset::OBJECT)), &[chosen]))
}

/// If `constructor` is a constant function, returns the shape of its instances, with a dependency on that shape.
pub(super) fn guard_instance_shape(builder: &mut Builder, constructor: Node) -> Option<Shape> {
    let function = builder.as_constant(constructor)?.downcast::<Function>()?;
    if !builder.may_speculate() {
        return None;
    }
    let shape = function.instance_shape(builder.cx)?;
    builder.keep_alive(shape);
    builder.add_dependency(CompilationDependency::InstanceShape(function, shape));
    Some(shape)
}

/// Builds a construct instruction. The receiver of a base constructor is allocated by the caller.
pub(super) fn build_construct(
    builder: &mut Builder,
    callee: Node,
    new_target: Node,
    arguments: &[Node],
) -> BuildResult {
    let is_direct_new = callee == new_target;
    let (callee, target) = speculate_callee(builder, callee)?;
    let new_target = if is_direct_new { callee } else { new_target };
    let Some(target) = target.filter(|target| target.code.is_constructor()) else {
        let is_array =
            is_direct_new && builder.as_constant(callee).and_then(BuiltinId::of) == Some(BuiltinId::ArrayConstructor);
        if is_array
            && is_of_own_realm(builder, callee)
            && let Some(array) = allocate::construct_array(builder, arguments)
        {
            return Ok(array);
        }
        if !builder.as_object(callee).is_some_and(Object::is_constructor) {
            return Ok(generic_construct(builder, callee, new_target, arguments));
        }
        let (holder, undefined) = (builder.load(Field::FUNCTION_CODE, callee), builder.undefined());
        let result = builder.emit_call(Op::Call, &[&[callee, holder, undefined, new_target], arguments].concat(), None);
        return Ok(builder.emit(Op::TypeGuard(Guard::Type(TypeBitset::OBJECT)), &[result]));
    };
    let this = if target.code.is_derived_constructor() {
        builder.constant(Value::HOLE)
    } else if let Some(shape) = guard_instance_shape(builder, new_target) {
        shape.complete_slack_tracking();
        allocate::new_ordinary_object(builder, shape, &[])
    } else if builder.may_speculate() {
        builder.emit(Op::CreateThis, &[new_target])
    } else {
        return Ok(generic_construct(builder, callee, new_target, arguments));
    };
    let result = call_target(builder, target, this, arguments, Some(new_target))?;
    Ok(builder.emit(Op::TypeGuard(Guard::Type(TypeBitset::OBJECT)), &[result]))
}

fn is_of_own_realm(builder: &Builder, builtin: Node) -> bool {
    let function = builder.as_constant(builtin).and_then(Value::downcast::<BuiltinFunction>);
    function.is_some_and(|function| function.realm() == builder.frame.code.realm())
}

fn generic_construct(builder: &mut Builder, callee: Node, new_target: Node, arguments: &[Node]) -> Node {
    let result = builder.emit_call(Op::Construct, &[&[callee, new_target], arguments].concat(), None);
    builder.emit(Op::TypeGuard(Guard::Type(TypeBitset::OBJECT)), &[result])
}
