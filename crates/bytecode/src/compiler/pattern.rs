//! Destructuring, for declarations, parameters and assignments alike.

use propfan_syntax::{ExprId, ExprKind, Key, List, Property};

use super::reference::PropertyKey;
use super::scope::Location;
use super::{Compiler, runtime};
use crate::{Constant, Instruction, Literal, Reg, Regs, RuntimeFunction, TypeTest};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PatternMode {
    /// The targets are lexical variables or parameters that are being initialized.
    Initialize,
    /// An assignment or a `var`.
    Assign,
}

impl Compiler<'_> {
    /// Destructures the value in `source` into `target`. No assignment in the pattern may change `source`.
    pub(super) fn compile_destructuring(&mut self, target: ExprId, source: Reg, mode: PatternMode) {
        if self.should_abort() {
            return;
        }
        self.code.position = self.tree[target].start;
        self.with_register_scope(|this| match this.tree[target].kind {
            ExprKind::Array(elements) => this.compile_array_pattern(elements, source, mode),
            ExprKind::Object(properties) => this.compile_object_pattern(properties, source, mode),
            ExprKind::Identifier(name) if mode == PatternMode::Initialize => this.initialize_variable(name, source),
            _ => {
                let reference = this.compile_reference(target, target);
                this.store_reference(reference, source);
            }
        });
    }

    /// Returns the register of the variable that `target` declares, if its initializer can be evaluated directly into
    /// it.
    pub(super) fn get_declared_register(&self, target: ExprId) -> Option<Reg> {
        let ExprKind::Identifier(name) = self.tree[target].kind else { return None };
        let (binding, _) = self.lookup_local(name)?;
        match binding.location {
            // In a `switch` the register must keep its hole while a default is evaluated.
            Location::Register(register) if binding.state != super::scope::TdzState::Unknown => Some(register),
            _ => None,
        }
    }

    /// Evaluates an element's target, calls `fetch` to load the value into a register, applies any default, and
    /// assigns.
    pub(super) fn compile_pattern_element(
        &mut self,
        element: ExprId,
        mode: PatternMode,
        fetch: impl FnOnce(&mut Self, Reg),
    ) {
        let (target, default) = match self.tree[element].kind {
            ExprKind::Assign { target, value } => (target, Some(value)),
            ExprKind::Spread(target) => (target, None),
            _ => (element, None),
        };
        self.with_register_scope(|this| {
            let is_pattern = matches!(this.tree[target].kind, ExprKind::Array(_) | ExprKind::Object(_));
            let reference =
                (mode == PatternMode::Assign && !is_pattern).then(|| this.compile_reference(target, element));
            let declared = if mode == PatternMode::Initialize { this.get_declared_register(target) } else { None };
            let value = declared.unwrap_or_else(|| this.allocate_temporary());
            fetch(this, value);
            if let Some(default) = default {
                this.emit_if_test(value, TypeTest::Undefined, true, |this| {
                    this.compile_named_into(default, value, this.infer_name(target))
                });
            }
            match reference {
                Some(reference) => this.store_reference(reference, value),
                None => this.compile_destructuring(target, value, mode),
            }
        });
    }

    fn compile_object_pattern(&mut self, properties: List<Property>, source: Reg, mode: PatternMode) {
        let properties = &self.tree[properties];
        // Loading a named property into a new variable does the same nullish check, with no observable effect before
        // it.
        if !(mode == PatternMode::Initialize && matches!(properties.first(), Some(Property::Value(Key::Name(_), _)))) {
            self.emit_if_test(source, TypeTest::Nullish, true, |this| {
                let message = this.intern_string("cannot be destructured");
                this.emit_runtime_throw(RuntimeFunction::ThrowTypeErrorWithValue, &[source.into(), message.into()]);
            });
        }
        let excluded_keys = matches!(properties.last(), Some(Property::Spread(_))).then(|| self.allocate_temporary());
        if let Some(dst) = excluded_keys {
            self.emit(Instruction::NewArray { dst, values: Regs { first: dst, count: 0 } });
        }
        for &property in properties {
            self.with_register_scope(|this| {
                let (key, element) = match property {
                    Property::Value(key, element) => (this.compile_key(key).0, element),
                    Property::Prototype(element) => (PropertyKey::Named(this.intern_string("__proto__")), element),
                    Property::Spread(rest) => {
                        return this.compile_pattern_element(rest, mode, |this, dst| {
                            this.compile_object_rest(dst, source, excluded_keys)
                        });
                    }
                    Property::Method(..) => return,
                };
                if let Some(array) = excluded_keys {
                    let value = this.load_key(key);
                    this.emit(Instruction::AppendElement { array, value });
                }
                this.compile_pattern_element(element, mode, |this, dst| {
                    this.code.position = this.tree[element].start;
                    this.emit_get_property(dst, source, key);
                });
            });
        }
    }

    fn compile_object_rest(&mut self, dst: Reg, source: Reg, excluded_keys: Option<Reg>) {
        let keys = self.code.add_constant(Constant::Keys(Box::default()));
        self.emit(Instruction::NewObject { dst, values: Regs { first: dst, count: 0 }, keys });
        runtime!(self, CopyDataProperties(dst, source, excluded_keys.unwrap_or(self.undefined)));
    }

    /// A fast array is read by index. For any other value `cursor` is undefined, and `source` is an iterator record.
    fn compile_array_pattern(&mut self, elements: List<ExprId>, value: Reg, mode: PatternMode) {
        let (source, cursor) = (self.allocate_temporary(), self.allocate_temporary());
        self.code.emit_move(source, value);
        self.initialize_cursor(source, cursor, |_| {}, |this| runtime!(this, source = OpenPatternSource(source)));
        let steps = |this: &mut Self| {
            for &element in &this.tree[elements] {
                match this.tree[element].kind {
                    ExprKind::Hole => this.with_register_scope(|this| {
                        let ignored = this.allocate_temporary();
                        this.emit_iterator_step(ignored, source, cursor, RuntimeFunction::SkipPatternValue);
                    }),
                    ExprKind::Spread(_) => this.compile_pattern_element(element, mode, |this, dst| {
                        runtime!(this, dst = TakePatternRest(source, cursor))
                    }),
                    _ => this.compile_pattern_element(element, mode, |this, dst| {
                        this.emit_iterator_step(dst, source, cursor, RuntimeFunction::TakePatternValue)
                    }),
                }
            }
        };
        let close = |this: &mut Self, suppress_errors: bool| {
            this.emit_if_test(cursor, TypeTest::Undefined, true, |this| {
                runtime!(this, ClosePatternSource(source, suppress_errors))
            });
        };
        self.with_cleanup(steps, |this| close(this, false), |this| close(this, true));
        close(self, false);
    }

    /// Loads the next value, or undefined, into `dst`.
    fn emit_iterator_step(&mut self, dst: Reg, source: Reg, cursor: Reg, slow_path: RuntimeFunction) {
        let (exhausted, done) = (self.code.new_label(), self.code.new_label());
        self.emit_if_test(cursor, TypeTest::Undefined, true, |this| {
            this.call_runtime(Some(dst), slow_path, &[source.into()]);
            this.code.emit_jump(done);
        });
        self.load_next_array_element(dst, source, cursor, exhausted);
        self.code.emit_jump(done);
        self.code.bind_label(exhausted);
        // An exhausted iterator stays exhausted, even if a default value makes the array longer.
        self.code.load_number(cursor, f64::INFINITY);
        self.code.load_literal(dst, Literal::Undefined);
        self.code.bind_label(done);
    }
}
