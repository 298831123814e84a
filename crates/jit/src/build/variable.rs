//! Access to variables: scope slots, and the property cells of globals and module bindings.

use propfan_codegen::graph::Node;
use propfan_vm::bytecode::ScopeSlot;
use propfan_vm::{CompilationDependency, Handle, PropertyCell, Representation, ShapeId, Slots};

use super::{BuildResult, Builder};
use crate::ir::{Field, Op, TypeBitset};

/// The scope that is `depth` parents above `scope`.
fn scope_at(builder: &mut Builder, scope: Node, depth: u16) -> Node {
    (0..depth).fold(scope, |scope, _| match builder.as_constant(scope).and_then(|scope| scope.downcast::<Slots>()) {
        Some(constant) => builder.constant(constant.get(0)),
        None => builder.load(Field::SCOPE_PARENT, scope),
    })
}

/// Loads a scope variable. A `fixed` variable is written only once, so it folds to a constant if the scope is
/// constant and the variable is initialized.
pub(super) fn load_variable(builder: &mut Builder, scope: Node, depth: u16, slot: ScopeSlot, fixed: bool) -> Node {
    let scope = scope_at(builder, scope, depth);
    let constant = builder
        .as_constant(scope)
        .and_then(|scope| scope.downcast::<Slots>()?.get(slot.index() + 1).non_hole()?.defined());
    match constant {
        Some(value) if fixed => builder.constant(value),
        _ => builder.load(Field::scope_slot(slot.index() + 1), scope),
    }
}

pub(super) fn store_variable(builder: &mut Builder, scope: Node, depth: u16, slot: ScopeSlot, value: Node) -> Node {
    let scope = scope_at(builder, scope, depth);
    builder.emit(Op::Store(Field::scope_slot(slot.index() + 1)), &[scope, value])
}

/// Loads the value of the valid `cell`, with a dependency on its value or its representation.
pub(super) fn read_cell(builder: &mut Builder, cell: PropertyCell) -> Node {
    if cell.is_constant() {
        builder.add_dependency(CompilationDependency::CellValue(cell, cell.get()));
        return builder.constant(cell.get());
    }
    builder.add_dependency(CompilationDependency::CellRepresentation(cell, cell.representation()));
    let holder = builder.constant(cell);
    builder.load(Field::property_cell(cell.address(), cell.representation()), holder)
}

/// Stores `value` to the valid `cell`. Returns `None` if the store needs the runtime, or the instruction no longer
/// speculates.
pub(super) fn write_cell(builder: &mut Builder, cell: PropertyCell, value: Node) -> Option<Node> {
    let representation = cell.fast_stores();
    if representation == Representation::default() || !builder.may_speculate() {
        return None;
    }
    builder.add_dependency(CompilationDependency::CellFastStores(cell, representation));
    let (holder, value) = (builder.constant(cell), builder.guard_representation(value, representation));
    Some(builder.emit(Op::Store(Field::property_cell(cell.address(), representation)), &[holder, value]))
}

fn known_cell(builder: &Builder, cell: Node) -> Option<PropertyCell> {
    builder.as_constant(cell)?.downcast().filter(|cell: &PropertyCell| cell.is_valid())
}

pub(super) fn load_module_variable(builder: &mut Builder, cell: Node) -> Node {
    match known_cell(builder, cell) {
        Some(property_cell) => read_cell(builder, property_cell),
        None => builder.emit(Op::LoadCell, &[cell]),
    }
}

pub(super) fn store_module_variable(builder: &mut Builder, cell: Node, value: Node) -> Node {
    known_cell(builder, cell)
        .and_then(|property_cell| write_cell(builder, property_cell, value))
        .unwrap_or_else(|| builder.emit_generic(TypeBitset::ANY))
}

/// The property cell that the current global access has cached. Ends the control path if the access has never run
/// and is pruned.
fn global_cell(builder: &mut Builder) -> BuildResult<Option<PropertyCell>> {
    let site = builder.frame.code_block.property_site(builder.frame.op());
    builder.prune_unless(site.first.get().shape != ShapeId::NONE)?;
    Ok(site.global_cell())
}

pub(super) fn get_global(builder: &mut Builder) -> BuildResult {
    Ok(global_cell(builder)?
        .map(|cell| read_cell(builder, cell))
        .unwrap_or_else(|| builder.emit_generic(TypeBitset::ANY)))
}

pub(super) fn set_global(builder: &mut Builder, value: Node) -> BuildResult {
    Ok(global_cell(builder)?
        .and_then(|cell| write_cell(builder, cell, value))
        .unwrap_or_else(|| builder.emit_generic(TypeBitset::ANY)))
}
