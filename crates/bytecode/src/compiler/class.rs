//! Classes. The instance members and the static members each get an auxiliary scope, which holds their home object and
//! computed field keys, and one function that runs all their initializers.

use std::sync::OnceLock;

use propfan_syntax::{Atom, Class, ClassElement, FunctionIndex, FunctionLiteral, Key, StmtKind, VariableKind};

use super::function::InferredName;
use super::reference::{PropertyKey, private_function_slot};
use super::scope::{Environment, Location, Slot};
use super::{Compiler, runtime};
use crate::template::FunctionSource;
use crate::{FunctionKind, FunctionTemplate, Instruction, Literal, Reg, ScopeSlot, StoreMode, SuspendKind, Text};

const HOME: ScopeSlot = ScopeSlot(0);
const FIELDS: ScopeSlot = ScopeSlot(1);
const FIRST_KEY: ScopeSlot = ScopeSlot(2);

/// A field or a static block.
pub(crate) struct Initializer {
    key: FieldKey,
    pub function: Option<FunctionIndex>,
}

enum FieldKey {
    Named(Text),
    Computed(ScopeSlot),
    Private(Box<[u8]>),
    StaticBlock,
}

/// The compilation state of either the instance members or the static members.
struct MemberGroup {
    object: Reg,
    environment: Environment,
    has_scope: bool,
    next_key: ScopeSlot,
    initializers: Vec<Initializer>,
}

fn is_static(element: &ClassElement) -> bool {
    match *element {
        ClassElement::Method { is_static, .. } | ClassElement::Field { is_static, .. } => is_static,
        ClassElement::StaticBlock(_) => true,
    }
}

impl Compiler<'_> {
    pub(super) fn compile_class(&mut self, dst: Reg, class: &Class, name: InferredName) {
        let [constructor, heritage, prototype] = [(); 3].map(|()| self.allocate_temporary());
        // The heritage and the computed keys are strict code too.
        let outer_context = self.context;
        self.context = outer_context | propfan_syntax::ParseContext::STRICT;
        self.enter_scope(class.scope);
        match class.heritage {
            Some(expression) => self.compile_into(expression, heritage),
            None => self.code.load_literal(heritage, Literal::Hole),
        }
        self.enter_scope(class.body_scope);
        let mut groups =
            [self.create_member_group(class, false, prototype), self.create_member_group(class, true, constructor)];
        self.create_private_names(class, &name, &mut groups);

        let (text, environment) = (self.get_name_text(&name), groups[0].environment.clone());
        let mut template = match class.constructor {
            Some(function) => FunctionTemplate::from_preparsed(
                &self.template.source,
                &self.template.preparse_data,
                function,
                text,
                environment.chain,
            ),
            None => {
                let kind = if class.heritage.is_some() {
                    FunctionKind::DerivedConstructor
                } else {
                    FunctionKind::BaseConstructor
                };
                self.create_synthetic_function(text, kind, FunctionSource::DefaultConstructor, class, &environment)
            }
        };
        template.span = class.span;
        self.code.position = class.heritage.map_or(class.span.start, |heritage| self.tree[heritage].start);
        self.emit_closure(constructor, template, environment.register);
        self.emit_set_function_name(constructor, &name, None);
        runtime!(self, prototype = DefineClass(constructor, heritage));
        for group in groups.iter().filter(|group| group.has_scope) {
            self.store_slot(Slot::fixed(group.environment.register, HOME), group.object);
        }

        for element in &self.tree[class.elements] {
            self.with_register_scope(|this| {
                this.compile_class_element(*element, &mut groups[usize::from(is_static(element))])
            });
        }
        let [instances, statics] = groups;
        let scope = instances.environment.register;
        if let Some(initializer) = self.emit_initializer_closure(class, instances, "<instance_members_initializer>") {
            self.store_slot(Slot::fixed(scope, FIELDS), initializer);
        }
        if let Some(name) = class.name {
            self.initialize_variable(name, constructor);
        }
        if let Some(initializer) = self.emit_initializer_closure(class, statics, "<static_initializer>") {
            self.emit_call_with(initializer, initializer, constructor, &[]);
        }
        self.leave_scope();
        self.leave_scope();
        self.context = outer_context;
        self.code.emit_move(dst, constructor);
    }

    fn create_member_group(&mut self, class: &Class, of_statics: bool, object: Reg) -> MemberGroup {
        let (mut has_initializers, mut keys) = (false, 0);
        let mut has_scope = !of_statics && class.constructor.is_some_and(|it| self.uses_home_object(it));
        for element in self.tree[class.elements].iter().filter(|&element| is_static(element) == of_statics) {
            match *element {
                ClassElement::Method { key, function, .. } => {
                    has_initializers |= matches!(key, Key::Private(_));
                    has_scope |= self.uses_home_object(function);
                }
                ClassElement::Field { key, .. } => {
                    has_initializers = true;
                    keys += u32::from(self.get_key_name(key).is_none());
                }
                ClassElement::StaticBlock(_) => has_initializers = true,
            }
        }
        has_scope |= has_initializers;
        let environment = if has_scope || !of_statics {
            let names =
                [(Atom::HOME_OBJECT, has_scope.then_some(HOME)), (Atom::FIELDS, has_initializers.then_some(FIELDS))];
            self.create_auxiliary_environment(class.span.start, &names, if has_scope { FIRST_KEY.0 + keys } else { 0 })
        } else {
            self.get_environment(class.span.start)
        };
        MemberGroup { object, environment, has_scope, next_key: FIRST_KEY, initializers: Vec::new() }
    }

    /// Creates a private symbol for each private field. The private methods of a group share one, their brand, which is
    /// defined like a field before all others.
    fn create_private_names(&mut self, class: &Class, class_name: &InferredName, groups: &mut [MemberGroup; 2]) {
        let (top, mut brands) = (self.code.next_register, [None; 2]);
        let symbol = self.allocate_temporary();
        for element in &self.tree[class.elements] {
            let (ClassElement::Method { key: Key::Private(name), .. }
            | ClassElement::Field { key: Key::Private(name), .. }) = *element
            else {
                continue;
            };
            let group = usize::from(is_static(element));
            if self.resolve_name(name).0.kind == VariableKind::PrivateField {
                runtime!(self, symbol = NewPrivateName(self.intern_name(name)));
                self.initialize_variable(name, symbol);
                continue;
            }
            let brand = *brands[group].get_or_insert_with(|| {
                let (brand, description) = (self.allocate_temporary(), self.get_name_text(class_name));
                runtime!(self, brand = NewPrivateName(self.code.add_string_constant(description)));
                groups[group]
                    .initializers
                    .push(Initializer { key: FieldKey::Private(self.parsed.atoms.bytes(name).into()), function: None });
                brand
            });
            self.initialize_variable(name, brand);
        }
        self.code.next_register = top;
    }

    fn compile_class_element(&mut self, element: ClassElement, group: &mut MemberGroup) {
        let (key, function) = match element {
            ClassElement::Method { kind, key: Key::Private(name), function, .. } => {
                let closure = self.allocate_temporary();
                self.compile_method(closure, kind, function, InferredName::Atom(name), Some(&group.environment));
                if let Location::Slot(slot) = self.resolve_name(name).0.location {
                    self.store_slot(private_function_slot(slot, kind), closure);
                }
                return;
            }
            ClassElement::Method { kind, key, function, .. } => {
                return self.define_method(group.object, kind, key, function, Some(&group.environment), false);
            }
            ClassElement::StaticBlock(block) => (FieldKey::StaticBlock, Some(block)),
            ClassElement::Field { key: Key::Private(name), initializer, .. } => {
                (FieldKey::Private(self.parsed.atoms.bytes(name).into()), initializer)
            }
            ClassElement::Field { key, initializer, .. } if let Some(name) = self.get_key_name(key) => {
                (FieldKey::Named(name), initializer)
            }
            ClassElement::Field { key, initializer, .. } => {
                let (key, slot) = (self.compile_key(key).0, group.next_key);
                let key = self.load_key(key);
                self.store_slot(Slot::fixed(group.environment.register, slot), key);
                group.next_key.0 += 1;
                (FieldKey::Computed(slot), initializer)
            }
        };
        group.initializers.push(Initializer { key, function });
    }

    fn create_synthetic_function(
        &self,
        name: Text,
        kind: FunctionKind,
        function_source: FunctionSource,
        class: &Class,
        environment: &Environment,
    ) -> FunctionTemplate {
        FunctionTemplate {
            name,
            length: 0,
            kind,
            suspend_kind: SuspendKind::Normal,
            strict: true,
            is_builtin: self.template.is_builtin,
            span: class.span,
            source: self.template.source.clone(),
            assigned_to: None,
            preparse_data: self.template.preparse_data.clone(),
            function_source,
            chain: environment.chain.clone(),
            body: OnceLock::new(),
        }
    }

    fn emit_initializer_closure(&mut self, class: &Class, group: MemberGroup, name: &str) -> Option<Reg> {
        if group.initializers.is_empty() {
            return None;
        }
        let (dst, function_source) =
            (self.allocate_temporary(), FunctionSource::Initializers(group.initializers.into()));
        let template = self.create_synthetic_function(
            Text::from(name),
            FunctionKind::FieldInitializer,
            function_source,
            class,
            &group.environment,
        );
        self.emit_closure(dst, template, group.environment.register);
        Some(dst)
    }

    /// Compiles the initializers of a class. Each was parsed as a function of its own, but they all run in this one
    /// frame.
    pub(super) fn compile_initializers(&mut self, initializers: &[Initializer], codes: &[FunctionLiteral]) {
        let mut codes = codes.iter();
        for initializer in initializers {
            let code = initializer.function.and_then(|_| codes.next());
            if let Some(code) = code {
                self.enter_function(code);
            }
            self.with_register_scope(|this| this.compile_initializer(&initializer.key, code));
            if code.is_some() {
                self.leave_scope();
            }
        }
        self.emit_return(self.undefined);
    }

    fn compile_initializer(&mut self, field: &FieldKey, code: Option<&FunctionLiteral>) {
        let (key, name) = match field {
            FieldKey::StaticBlock => {
                if let Some(code) = code {
                    self.compile_function_body(code);
                }
                return;
            }
            FieldKey::Named(text) => {
                (PropertyKey::Named(self.code.add_string_constant(text.clone())), InferredName::Text(text.clone()))
            }
            FieldKey::Computed(slot) => {
                let key = self.allocate_temporary();
                self.load_slot(key, Slot::fixed(Reg::SCOPE, *slot));
                (PropertyKey::Register(key), InferredName::Key(key))
            }
            FieldKey::Private(name_bytes) => {
                let binding = self.search_scope_chain(Atom::PLACEHOLDER, name_bytes).0;
                (PropertyKey::Register(self.load_private_key(binding)), InferredName::Text(Text::from_wtf8(name_bytes)))
            }
        };
        let value = match code.map(|code| self.tree[self.tree[code.body][0]].kind) {
            Some(StmtKind::Return(Some(value))) => self.compile_named_value(value, name, None),
            _ => self.undefined,
        };
        match (field, key) {
            (FieldKey::Private(_), PropertyKey::Register(key)) => {
                self.emit(Instruction::SetPrivate { object: Reg::THIS, key, value, define: true })
            }
            _ => self.emit_set_property(Reg::THIS, key, value, StoreMode::Define),
        }
    }
}
