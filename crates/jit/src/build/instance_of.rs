//! `instanceof` with a constant constructor: folds it by shape, or walks the prototype chain inline.

use super::call;
use super::shapes::shape_of;
use super::{BuildResult, Builder};
use crate::ir::{Op, TypeBitset};
use propfan_codegen::graph::Node;
use propfan_vm::{BuiltinId, CompilationDependency, Function, Object, Shape, ShapeFlags, names, symbols};

/// The prototype that `instanceof` searches for, if `constructor` is constant and has the default `@@hasInstance`.
fn instance_prototype(builder: &mut Builder, constructor: Node) -> Option<Object> {
    let constant =
        builder.as_object(constructor).filter(|constant| constant.is_callable() && constant.exotic().is_none())?;
    let prototype = match constant.downcast::<Function>() {
        Some(_) => call::guard_instance_shape(builder, constructor)?.prototype()?,
        None => {
            let property = constant.ordinary_get_own_property(builder.cx, names::prototype)?;
            if constant.as_bound_function().is_some() || property.is_writable() || property.is_configurable() {
                return None;
            }
            property.value.as_object()?
        }
    };
    let cell = propfan_vm::cache::AccessCase::for_read(builder.cx, constant.into(), symbols::hasInstance).cell?;
    BuiltinId::of(cell.get()).filter(|&constant| constant == BuiltinId::HasInstance && cell.reports_stores())?;
    builder.add_dependency(CompilationDependency::CellValue(cell, cell.get()));
    if !constant.shape().has(ShapeFlags::WATCHED) {
        builder.guard_shapes(constructor, &[constant.shape_id()]);
    }
    Some(prototype)
}

/// Whether objects with `shape` inherit from `prototype`, with dependencies on the prototype chain. Returns `None`
/// if the chain has an exotic object.
fn shape_inherits(builder: &mut Builder, mut shape: Shape, prototype: Object) -> Option<bool> {
    loop {
        if shape.has(ShapeFlags::EXOTIC) {
            return None;
        }
        if shape.has(ShapeFlags::WATCHED) {
            builder.add_dependency(CompilationDependency::Prototype(shape, shape.prototype()));
        }
        match shape.prototype() {
            Some(next) if next != prototype => shape = next.shape(),
            next => return Some(next.is_some()),
        }
    }
}

pub(super) fn build_instance_of(builder: &mut Builder, value: Node, constructor: Node) -> BuildResult {
    let (constructor, _) = call::speculate_callee(builder, constructor)?;
    let Some(prototype) = (builder.deopt_count() < 2).then(|| instance_prototype(builder, constructor)).flatten()
    else {
        return Ok(builder.emit_generic(TypeBitset::BOOLEAN));
    };
    if !builder.ty(value).maybe(TypeBitset::OBJECT) {
        return Ok(builder.constant(false));
    }
    if let Some(inferred) = builder.inferred_shapes(value).filter(|inferred| inferred.checked_object.is_some()) {
        let answers: Vec<_> =
            inferred.shapes.iter().map(|&id| shape_inherits(builder, shape_of(id)?, prototype)).collect();
        if let Some(answer) = answers[0]
            && answers.iter().all(|other| *other == Some(answer))
        {
            return Ok(builder.constant(answer));
        }
    }
    let prototype = builder.constant(prototype);
    Ok(builder.emit(Op::HasInPrototypeChain, &[value, prototype]))
}
