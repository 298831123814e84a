//! Shape guards, and what is known of an object's shape from inference or from the current inline cache.

use super::Builder;
use crate::ir::{Guard, Op, ShapeSet, ShapeSetId, TypeBitset};
use crate::passes::shapes::infer_shapes;
use propfan_codegen::graph::Node;
use propfan_vm::cache::PropertySite;
use propfan_vm::{CompilationDependency, Shape, ShapeId};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub(super) type Shapes = SmallVec<[ShapeId; 4]>;

/// The receiver shapes that an access is specialized for.
pub(super) struct ReceiverShapes {
    pub shapes: Shapes,
    /// An alias of the object that is proved to have one of `shapes`, or `None` if a shape check is still needed.
    pub checked_object: Option<Node>,
}

/// The type of the primitives that have the fixed shape `id`.
pub(super) fn primitive_bitset(id: ShapeId) -> TypeBitset {
    match id {
        ShapeId::STRING => TypeBitset::STRING,
        ShapeId::SYMBOL => TypeBitset::SYMBOL,
        ShapeId::BIGINT => TypeBitset::BIGINT,
        ShapeId::NUMBER => TypeBitset::NUMBER,
        ShapeId::BOOLEAN => TypeBitset::BOOLEAN,
        _ => TypeBitset::NULLISH,
    }
}

/// The shape with `id`, or `None` for the fixed id of a primitive. `id` must come from the graph or from an inline
/// cache.
pub(super) fn shape_of(id: ShapeId) -> Option<Shape> {
    // SAFETY: `id` is not a primitive's id. It comes from a shape set, whose shapes `Dependencies::constants` keeps
    // alive, or from an inline cache or live object, which keeps its shape alive.
    (!id.is_primitive()).then(|| unsafe { Shape::from_id(id) })
}

/// What the builder has recorded about shapes so far.
#[derive(Default)]
pub(super) struct ShapeTable {
    interned_sets: FxHashMap<Shapes, ShapeSetId>,
    /// The objects that have a shape guard or shape store. Shape inference is skipped for other objects, except phis.
    tracked_objects: FxHashSet<Node>,
}

impl<'a> Builder<'a> {
    /// Records that `object` is getting a shape guard or a shape store, which shape inference may find.
    pub(super) fn track_shape(&mut self, object: Node) {
        self.shapes.tracked_objects.insert(self.js_graph.skip_identities(object));
    }

    pub(super) fn property_site(&self) -> &'a PropertySite {
        self.frame.code_block.property_site(self.frame.op())
    }

    /// Interns the set of `ids`. If all the shapes are stable, adds dependencies on their stability.
    pub(super) fn shape_set(&mut self, ids: &[ShapeId]) -> ShapeSetId {
        let mut ids = Shapes::from_slice(ids);
        ids.sort_unstable();
        if let Some(&set) = self.shapes.interned_sets.get(&ids) {
            return set;
        }
        let shapes: SmallVec<[Shape; 4]> = ids.iter().filter_map(|&id| shape_of(id)).collect();
        let stable = shapes.iter().all(|shape| shape.is_stable());
        for &shape in &shapes {
            self.keep_alive(shape);
            if stable {
                self.add_dependency(CompilationDependency::StableShape(shape));
            }
        }
        let bitset = ids.iter().fold(TypeBitset::NONE, |bitset, &id| {
            bitset.or(shape_of(id).map_or(primitive_bitset(id), TypeBitset::from_shape))
        });
        let is_printed = self.options.print_graph.is_some() || self.options.is_observed();
        let text =
            if is_printed { shapes.iter().map(Shape::to_string).collect::<Vec<_>>().join(" ") } else { String::new() };
        let set = self.js_graph.shape_sets.push(ShapeSet { shapes: ids.clone(), is_stable: stable, bitset, text });
        self.shapes.interned_sets.insert(ids, set);
        set
    }

    pub(super) fn shape_guard(&mut self, ids: &[ShapeId]) -> Guard {
        let set = self.shape_set(ids);
        Guard::Shape { set, stable: self.js_graph.shape_sets[set].is_stable }
    }

    /// Guards that `object` has one of the shapes `ids`, unless shape inference proves it. Returns the guarded object.
    pub(super) fn guard_shapes(&mut self, object: Node, ids: &[ShapeId]) -> Node {
        match self.inferred_shapes(object) {
            Some(ReceiverShapes { shapes, checked_object: Some(name) })
                if shapes.iter().all(|shape| ids.contains(shape)) =>
            {
                name
            }
            _ => {
                let (cell, guard) = (self.guard_type(object, TypeBitset::CELL), self.shape_guard(ids));
                self.guard(guard, &[cell])
            }
        }
    }

    /// Records, without a check, that the control path implies that `object` has one of the shapes `ids`.
    pub(super) fn assert_shapes(&mut self, object: Node, ids: &[ShapeId]) -> Node {
        let guard = self.shape_guard(ids);
        self.track_shape(object);
        self.emit(Op::TypeGuard(guard), &[object])
    }

    /// The shapes of `object` at the current position, inferred without feedback.
    pub(super) fn inferred_shapes(&mut self, object: Node) -> Option<ReceiverShapes> {
        if let Some(constant) = self.as_object(object).filter(|constant| constant.shape().is_stable()) {
            let shapes = Shapes::from_slice(&[constant.shape_id()]);
            self.shape_set(&shapes);
            return Some(ReceiverShapes { shapes, checked_object: Some(object) });
        }
        if self.ty(object).is(TypeBitset::STRING) {
            return Some(ReceiverShapes {
                shapes: Shapes::from_slice(&[ShapeId::STRING]),
                checked_object: Some(object),
            });
        }
        let root = self.js_graph.skip_identities(object);
        let is_merge = matches!(self.js_graph.op(root), Op::Phi(_));
        if !self.shapes.tracked_objects.contains(&root) && !is_merge || !self.options.is_enabled("shape-inference") {
            return None;
        }
        let unknown_body =
            |block| self.loop_headers.contains(&block).then_some(propfan_codegen::machine::AliasSet::ALL);
        let inferred = infer_shapes(&self.js_graph, object, self.block, None, unknown_body)?;
        let checked_object = inferred
            .is_reliable
            .then(|| inferred.dominating_check.unwrap_or_else(|| self.assert_shapes(object, &inferred.shapes)));
        Some(ReceiverShapes { shapes: inferred.shapes, checked_object })
    }

    /// The shapes to specialize the current access for: the inferred shapes if they are reliable, and otherwise those
    /// in the feedback.
    pub(super) fn receiver_shapes(&mut self, object: Node) -> Option<ReceiverShapes> {
        let site = self.property_site();
        let observed_shapes = || site.cases().map(|case| case.shape).collect::<Shapes>();
        match self.inferred_shapes(object) {
            Some(inferred) if inferred.checked_object.is_some() => Some(inferred),
            _ if !self.may_speculate() => None,
            _ if site.is_megamorphic() && self.deopt_count() > 0 => None,
            inferred if site.is_megamorphic() => inferred,
            _ => Some(ReceiverShapes { shapes: observed_shapes(), checked_object: None })
                .filter(|receivers| !receivers.shapes.is_empty()),
        }
    }
}
