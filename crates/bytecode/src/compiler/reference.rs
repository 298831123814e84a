//! References: loads and stores of variables, properties and private names.

use propfan_syntax::{Atom, ExprId, ExprKind, MethodKind, VariableKind};

use super::scope::{Binding, DynamicObjects, Location, Slot, TdzState, is_immutable};
use super::{Compiler, runtime};
use crate::{ConstantId, HoleError, Instruction, Literal, Reg, StoreMode, TypeTest};

#[derive(Clone, Copy)]
pub(super) enum PropertyKey {
    Named(ConstantId),
    Register(Reg),
}

/// Something that can be read and assigned, with its operands evaluated.
#[derive(Clone, Copy)]
pub(super) enum ReferenceKind {
    Variable(Binding),
    /// A property of `object` or, if that is undefined, the binding `fallback`. `receiver` is the `this` for a call.
    Dynamic {
        object: Reg,
        receiver: Reg,
        fallback: Binding,
    },
    Property {
        object: Reg,
        key: PropertyKey,
    },
    Private {
        object: Reg,
        name: Binding,
    },
    Super {
        base: Reg,
        receiver: Reg,
        key: PropertyKey,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Reference {
    pub kind: ReferenceKind,
    /// The source offset at which an error is reported.
    pub position: u32,
}

impl Reference {
    /// The register of a variable that can be assigned without any check.
    pub fn writable_register(&self) -> Option<Reg> {
        match self.kind {
            ReferenceKind::Variable(Binding {
                location: Location::Register(register),
                state: TdzState::Initialized,
                kind,
                ..
            }) => (!is_immutable(kind)).then_some(register),
            _ => None,
        }
    }
}

impl Compiler<'_> {
    /// Evaluates the operands of `target`. They stay valid while the expressions before `until` run.
    pub(super) fn compile_reference(&mut self, target: ExprId, until: ExprId) -> Reference {
        self.compile_reference_with_hint(target, until, None)
    }

    /// Like `compile_reference`, but the object may be computed in `dst_hint`.
    pub(super) fn compile_reference_with_hint(
        &mut self,
        target: ExprId,
        until: ExprId,
        dst_hint: Option<Reg>,
    ) -> Reference {
        let position = self.tree[target].position;
        let is_super = |object: ExprId| matches!(self.tree[object].kind, ExprKind::Super);
        let kind = match self.tree[target].kind {
            ExprKind::Identifier(name) => self.compile_variable_reference(name),
            ExprKind::Member { object, name } if is_super(object) => {
                self.compile_super_reference(|this| PropertyKey::Named(this.intern_name(name)))
            }
            ExprKind::Index { object, key } if is_super(object) => {
                self.compile_super_reference(|this| this.compile_property_key(key, until))
            }
            ExprKind::Member { object, name } => ReferenceKind::Property {
                object: self.compile_operand_with_hint(object, until, dst_hint),
                key: PropertyKey::Named(self.intern_name(name)),
            },
            ExprKind::Index { object, key } => ReferenceKind::Property {
                object: self.compile_operand_with_hint(object, until, dst_hint),
                key: self.compile_property_key(key, until),
            },
            ExprKind::PrivateMember { object, name } => ReferenceKind::Private {
                object: self.compile_operand_with_hint(object, until, dst_hint),
                name: self.resolve_name(name).0,
            },
            _ => {
                // Annex B: `f() = 1` performs the call, and then throws.
                self.compile_for_effect(target);
                self.throw_reference_error("Invalid assignment target");
                ReferenceKind::Property { object: self.undefined, key: PropertyKey::Register(self.undefined) }
            }
        };
        Reference { kind, position }
    }

    /// For a reference that is both read and written: converts its key only once.
    pub(super) fn compile_reference_for_update(&mut self, target: ExprId, until: ExprId) -> Reference {
        let mut reference = self.compile_reference(target, until);
        if let ExprKind::Index { key: expression, .. } = self.tree[target].kind
            && !self.is_primitive(expression)
            && let ReferenceKind::Property { object, key } | ReferenceKind::Super { base: object, key, .. } =
                &mut reference.kind
            && let (object, PropertyKey::Register(src)) = (*object, *key)
        {
            let dst = self.get_scratch_register(src);
            self.code.position = reference.position;
            // A nullish object throws before the key is converted.
            self.emit_if_test(object, TypeTest::Nullish, true, |this| {
                this.emit(Instruction::GetKeyed { dst, object, key: src });
                this.emit(Instruction::Throw { value: dst });
            });
            self.emit(Instruction::ToPropertyKey { dst, src });
            *key = PropertyKey::Register(dst);
        }
        reference
    }

    fn compile_property_key(&mut self, key: ExprId, until: ExprId) -> PropertyKey {
        match self.get_literal_name(key) {
            Some(name) => PropertyKey::Named(self.code.add_string_constant(name)),
            None => PropertyKey::Register(self.compile_operand(key, until)),
        }
    }

    pub(super) fn load_key(&mut self, key: PropertyKey) -> Reg {
        match key {
            PropertyKey::Named(constant) => self.load_consecutive(&[constant.into()]).first,
            PropertyKey::Register(register) => register,
        }
    }

    fn compile_super_reference(&mut self, key: impl FnOnce(&mut Self) -> PropertyKey) -> ReferenceKind {
        let receiver = self.load_implicit_variable(Atom::THIS);
        let (key, base) = (key(self), self.allocate_temporary());
        let home = self.load_implicit_variable(Atom::HOME_OBJECT);
        runtime!(self, base = GetPrototypeOf(home));
        ReferenceKind::Super { base, receiver, key }
    }

    pub(super) fn compile_variable_reference(&mut self, name: Atom) -> ReferenceKind {
        let (binding, objects) = self.resolve_name(name);
        if objects.is_empty() {
            ReferenceKind::Variable(binding)
        } else {
            self.compile_dynamic_reference(binding, &objects)
        }
    }

    fn compile_dynamic_reference(&mut self, fallback: Binding, objects: &DynamicObjects) -> ReferenceKind {
        let (object, receiver, found) = (self.allocate_temporary(), self.allocate_temporary(), self.code.new_label());
        let name = self.intern_name(fallback.name);
        self.with_register_scope(|this| {
            let has = this.allocate_temporary();
            for &(slot, is_with) in objects {
                this.load_slot(object, slot);
                this.code.emit_move(receiver, if is_with { object } else { this.undefined });
                if is_with {
                    runtime!(this, has = HasWithBinding(object, name));
                } else {
                    this.load_argument(has, name.into());
                    this.emit(Instruction::In { dst: has, key: has, object });
                }
                this.code.emit_jump_if(has, true, found);
            }
        });
        self.code.load_literal(object, Literal::Undefined);
        self.code.load_literal(receiver, Literal::Undefined);
        self.code.bind_label(found);
        ReferenceKind::Dynamic { object, receiver, fallback }
    }

    /// Emits `on_object` for when `object` is not undefined, and `on_binding` for when it is.
    pub(super) fn emit_if_defined(
        &mut self,
        object: Reg,
        on_object: impl FnOnce(&mut Self),
        on_binding: impl FnOnce(&mut Self),
    ) {
        let done = self.code.new_label();
        self.emit_if_test(object, TypeTest::Undefined, false, |this| {
            on_object(this);
            this.code.emit_jump(done);
        });
        on_binding(self);
        self.code.bind_label(done);
    }

    /// Returns a register that holds the implicit variable `name`, such as `this` or `new.target`.
    pub(super) fn load_implicit_variable(&mut self, name: Atom) -> Reg {
        let binding = self.resolve_name(name).0;
        self.get_checked_register(binding).unwrap_or_else(|| {
            let dst = self.allocate_temporary();
            match binding.location {
                // Only `this` is used where no function binds it, and there it is the global object.
                Location::Global => self.emit(Instruction::CoerceThis { dst, src: self.undefined }),
                _ => self.load_binding(dst, binding, false),
            }
            dst
        })
    }

    /// If `binding` lives in a register, emits any TDZ check and returns the register.
    pub(super) fn get_checked_register(&mut self, binding: Binding) -> Option<Reg> {
        let Location::Register(register) = binding.location else { return None };
        match binding.state {
            TdzState::Initialized => {}
            TdzState::Unknown => self.check_initialized(register, binding.name),
            TdzState::Uninitialized => self.with_register_scope(|this| {
                let hole = this.load_consecutive(&[Literal::Hole.into()]).first;
                this.check_initialized(hole, binding.name);
                this.emit(Instruction::Throw { value: this.undefined });
            }),
        }
        Some(register)
    }

    fn check_initialized(&mut self, value: Reg, name: Atom) {
        let error = if name == Atom::THIS { HoleError::ThisBeforeSuper } else { HoleError::Uninitialized };
        let name = self.intern_name(name);
        self.emit(Instruction::CheckInitialized { value, name, error });
    }

    /// With `or_undefined`, a missing global is no error.
    pub(super) fn load_binding(&mut self, dst: Reg, binding: Binding, or_undefined: bool) {
        if let Some(register) = self.get_checked_register(binding) {
            return self.code.emit_move(dst, register);
        }
        match binding.location {
            Location::Global if binding.name == Atom::UNDEFINED => self.code.load_literal(dst, Literal::Undefined),
            Location::Global => {
                let name = self.intern_name(binding.name);
                self.emit(Instruction::GetGlobal { dst, name, or_undefined });
            }
            location if binding.state == TdzState::Initialized => self.load_unchecked(dst, location),
            location => self.with_register_scope(|this| {
                let value = this.get_scratch_register(dst);
                this.load_unchecked(value, location);
                this.check_initialized(value, binding.name);
                this.code.emit_move(dst, value);
            }),
        }
    }

    pub(super) fn load_unchecked(&mut self, dst: Reg, location: Location) {
        match location {
            Location::Register(register) => self.code.emit_move(dst, register),
            Location::Slot(slot) => self.load_slot(dst, slot),
            Location::Cell(slot) => {
                self.load_slot(dst, slot);
                self.emit(Instruction::LoadCell { dst, cell: dst });
            }
            Location::Global => self.code.load_literal(dst, Literal::Undefined),
        }
    }

    /// Writes a variable without any check.
    pub(super) fn store_unchecked(&mut self, binding: Binding, value: Reg) {
        match binding.location {
            Location::Register(register) => self.code.emit_move(register, value),
            Location::Slot(slot) => self.store_slot(slot, value),
            Location::Cell(slot) => self.with_register_scope(|this| {
                let cell = this.allocate_temporary();
                this.load_slot(cell, slot);
                this.emit(Instruction::StoreCell { cell, value });
            }),
            Location::Global => {
                let name = self.intern_name(binding.name);
                self.emit(Instruction::SetGlobal { value, name, strict: self.is_strict() });
            }
        }
    }

    /// Initializes a `let`, `const`, class or parameter, and ends its temporal dead zone.
    pub(super) fn initialize_variable(&mut self, name: Atom, value: Reg) {
        match self.lookup_local(name) {
            Some((binding, _)) => self.store_unchecked(binding, value),
            None => runtime!(self, InitializeGlobalLexical(self.intern_name(name), value)),
        }
        self.end_tdz(name);
    }

    fn store_binding(&mut self, binding: Binding, value: Reg) {
        if binding.state != TdzState::Initialized && binding.kind != VariableKind::Import {
            self.with_register_scope(|this| {
                let old = this.allocate_temporary();
                this.load_binding(old, binding, false);
            });
        }
        if !is_immutable(binding.kind) {
            self.store_unchecked(binding, value);
        } else if binding.kind != VariableKind::FunctionName || self.is_strict() {
            self.throw_type_error("Assignment to constant variable.");
        }
    }

    pub(super) fn load_reference(&mut self, dst: Reg, reference: Reference) {
        self.load_reference_or_undefined(dst, reference, false);
    }

    pub(super) fn load_reference_or_undefined(&mut self, dst: Reg, reference: Reference, or_undefined: bool) {
        self.code.position = reference.position;
        match reference.kind {
            ReferenceKind::Variable(binding) => self.load_binding(dst, binding, or_undefined),
            ReferenceKind::Dynamic { object, fallback, .. } => self.emit_if_defined(
                object,
                |this| runtime!(this, dst = GetWithBinding(object, this.intern_name(fallback.name), this.is_strict())),
                |this| this.load_binding(dst, fallback, or_undefined),
            ),
            ReferenceKind::Property { object, key } => self.emit_get_property(dst, object, key),
            ReferenceKind::Private { object, name } => {
                self.with_register_scope(|this| this.emit_get_private(dst, object, name))
            }
            ReferenceKind::Super { base, receiver, key: PropertyKey::Named(name) } => {
                self.emit(Instruction::GetSuper { dst, object: base, receiver, name });
            }
            ReferenceKind::Super { base, receiver, key: PropertyKey::Register(key) } => {
                runtime!(self, dst = GetSuperKeyed(base, key, receiver));
            }
        }
    }

    pub(super) fn store_reference(&mut self, reference: Reference, value: Reg) {
        self.code.position = reference.position;
        let strict = self.is_strict();
        match reference.kind {
            ReferenceKind::Variable(binding) => self.store_binding(binding, value),
            ReferenceKind::Dynamic { object, fallback, .. } => self.emit_if_defined(
                object,
                |this| runtime!(this, SetWithBinding(object, this.intern_name(fallback.name), value, strict)),
                |this| this.store_binding(fallback, value),
            ),
            ReferenceKind::Property { object, key } => {
                self.emit_set_property(object, key, value, if strict { StoreMode::Strict } else { StoreMode::Sloppy });
            }
            ReferenceKind::Private { object, name } => {
                self.with_register_scope(|this| this.emit_set_private(object, name, value))
            }
            ReferenceKind::Super { base, receiver, key } => {
                self.with_register_scope(|this| {
                    runtime!(this, SetSuper(base, this.load_key(key), value, receiver, strict))
                });
            }
        }
    }

    pub(super) fn emit_get_property(&mut self, dst: Reg, object: Reg, key: PropertyKey) {
        self.emit(match key {
            PropertyKey::Named(name) => Instruction::GetNamed { dst, object, name },
            PropertyKey::Register(key) => Instruction::GetKeyed { dst, object, key },
        });
    }

    pub(super) fn emit_set_property(&mut self, object: Reg, key: PropertyKey, value: Reg, mode: StoreMode) {
        self.emit(match key {
            PropertyKey::Named(name) => Instruction::SetNamed { object, value, name, mode },
            PropertyKey::Register(key) => Instruction::SetKeyed { object, key, value, mode },
        });
    }

    /// Loads the symbol of a private field, or the brand of the objects that have a private method.
    pub(super) fn load_private_key(&mut self, name: Binding) -> Reg {
        let key = self.allocate_temporary();
        self.load_unchecked(key, name.location);
        key
    }

    /// Checks the brand, and loads the method, getter or setter.
    fn load_private_function(&mut self, object: Reg, name: Binding, kind: MethodKind) -> Reg {
        let key = self.load_private_key(name);
        self.emit(Instruction::GetPrivate { dst: key, object, key });
        if let Location::Slot(slot) = name.location {
            self.load_slot(key, private_function_slot(slot, kind));
        }
        key
    }

    fn emit_get_private(&mut self, dst: Reg, object: Reg, name: Binding) {
        if name.kind == VariableKind::PrivateField {
            let key = self.load_private_key(name);
            return self.emit(Instruction::GetPrivate { dst, object, key });
        }
        let callee = self.load_private_function(object, name, MethodKind::Getter);
        match name.kind {
            VariableKind::PrivateMethod { kind: MethodKind::Method, .. } => self.code.emit_move(dst, callee),
            VariableKind::PrivateMethod { kind: MethodKind::Setter, .. } => {
                self.throw_private_access_error(name, "was defined without a getter")
            }
            _ => self.emit_call_with(dst, callee, object, &[]),
        }
    }

    fn emit_set_private(&mut self, object: Reg, name: Binding, value: Reg) {
        if name.kind == VariableKind::PrivateField {
            let key = self.load_private_key(name);
            return self.emit(Instruction::SetPrivate { object, key, value, define: false });
        }
        let callee = self.load_private_function(object, name, MethodKind::Setter);
        match name.kind {
            VariableKind::PrivateMethod { kind: MethodKind::Method, .. } => {
                self.throw_private_access_error(name, "is a method, and not writable")
            }
            VariableKind::PrivateMethod { kind: MethodKind::Getter, .. } => {
                self.throw_private_access_error(name, "was defined without a setter")
            }
            _ => self.emit_call_with(callee, callee, object, &[value.into()]),
        }
    }

    fn throw_private_access_error(&mut self, name: Binding, reason: &str) {
        self.throw_type_error(&format!("'{}' {reason}", self.parsed.atoms.text(name.name)));
    }
}

pub(super) fn private_function_slot(name: Slot, kind: MethodKind) -> Slot {
    name.offset(if kind == MethodKind::Setter { 2 } else { 1 })
}
