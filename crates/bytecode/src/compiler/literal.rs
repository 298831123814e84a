//! Strings, templates, arrays and objects.

use propfan_syntax::{
    Atom, ExprId, ExprKind, FunctionIndex, Key, List, MethodKind, Property, UnaryOperator, decode_cooked_string,
};

use super::function::InferredName;
use super::reference::PropertyKey;
use super::scope::{Environment, Slot};
use super::{Compiler, runtime};
use crate::{ArrayElement, Constant, Instruction, Literal, Reg, ScopeSlot, Site, Span, StoreMode, Text};

/// An array or object is created by one instruction from up to this many values. The rest are added one by one.
const MAX_INLINE_VALUES: usize = 64;
/// A longer array of primitive literals is copied from a constant table.
const MAX_ARRAY_WITHOUT_TABLE: usize = 16;

fn is_array_index(text: &Text) -> bool {
    let Text::Latin1(digits) = text else { return false };
    let canonical = matches!(**digits, [b'0'] | [b'1'..=b'9', ..]) && digits.len() <= 10;
    canonical && str::from_utf8(digits).is_ok_and(|digits| digits.parse::<u32>().is_ok_and(|it| it != u32::MAX))
}

impl Compiler<'_> {
    pub(super) fn compile_string_literal(&mut self, dst: Reg, raw: Span) {
        let constant = self.code.add_string_constant(decode_cooked_string(self.source_bytes(raw)));
        self.emit(Instruction::LoadConstant { dst, constant });
    }

    pub(super) fn compile_bigint_literal(&mut self, dst: Reg, digits: Span) {
        let digits = self.template.source.lossy_slice(digits).replace('_', "");
        let constant = self.code.add_constant(Constant::BigInt(digits.into()));
        self.emit(Instruction::LoadConstant { dst, constant });
    }

    pub(super) fn compile_regexp_literal(&mut self, dst: Reg, pattern: Span, flags_end: u32) {
        let [pattern, flags] = [pattern, Span { start: pattern.end + 1, end: flags_end }]
            .map(|span| self.code.add_string_constant(self.template.source.slice(span)));
        runtime!(self, dst = NewRegExp(pattern, flags));
    }

    pub(super) fn compile_template_literal(&mut self, dst: Reg, parts: List<ExprId>) {
        let (result, piece, mut started) = (self.get_scratch_register(dst), self.allocate_temporary(), false);
        for &part in &self.tree[parts] {
            let target = if started { piece } else { result };
            match self.tree[part].kind {
                ExprKind::TemplateText { raw, .. } if raw.start == raw.end && parts.len() > 1 => continue,
                ExprKind::TemplateText { .. } => self.compile_into(part, target),
                _ => {
                    let src = self.compile_value_with_hint(part, Some(target));
                    self.emit_at(self.tree[part].start, Instruction::ToString { dst: target, src });
                }
            }
            if std::mem::replace(&mut started, true) {
                self.emit(Instruction::Add { dst: result, lhs: result, rhs: piece });
            }
        }
        self.code.emit_move(dst, result);
    }

    /// Returns how many values a literal may hold in registers, leaving enough for nested literals.
    fn register_budget(&self) -> usize {
        if self.code.next_register < 40_000 { MAX_INLINE_VALUES } else { 0 }
    }

    fn as_constant_element(&self, id: ExprId) -> Option<ArrayElement> {
        Some(match self.tree[id].kind {
            ExprKind::Number(number) => ArrayElement::Number(number),
            ExprKind::Unary(UnaryOperator::Negate, operand)
                if let ExprKind::Number(number) = self.tree[operand].kind =>
            {
                ArrayElement::Number(-number)
            }
            ExprKind::String(raw) => ArrayElement::String(decode_cooked_string(self.source_bytes(raw))),
            ExprKind::Boolean(value) => ArrayElement::Literal(if value { Literal::True } else { Literal::False }),
            ExprKind::Null => ArrayElement::Literal(Literal::Null),
            ExprKind::Hole => ArrayElement::Literal(Literal::Hole),
            _ => return None,
        })
    }

    pub(super) fn compile_array_literal(&mut self, dst: Reg, elements: List<ExprId>) {
        let elements = &self.tree[elements];
        if elements.len() > MAX_ARRAY_WITHOUT_TABLE
            && let Some(table) = elements.iter().map(|&element| self.as_constant_element(element)).collect()
        {
            return runtime!(self, dst = NewConstantArray(Reg::CALLEE, self.add_site(Site::Array(table))));
        }
        self.build_array(dst, elements);
    }

    pub(super) fn build_array(&mut self, dst: Reg, elements: &[ExprId]) {
        let is_not_spread = |&&element: &&ExprId| !matches!(self.tree[element].kind, ExprKind::Spread(_));
        let (first, rest) =
            elements.split_at(elements.iter().take(self.register_budget()).take_while(is_not_spread).count());
        let array = if rest.is_empty() { dst } else { self.get_scratch_register(dst) };
        self.with_register_scope(|this| {
            let values = this.compile_values(first);
            this.emit(Instruction::NewArray { dst: array, values });
        });
        for &element in rest {
            self.with_register_scope(|this| match this.tree[element].kind {
                ExprKind::Spread(iterable) => {
                    let iterable = this.compile_value(iterable);
                    this.code.position = this.tree[element].start;
                    runtime!(this, AppendSpread(array, iterable));
                }
                _ => {
                    let value = this.compile_value(element);
                    this.emit(Instruction::AppendElement { array, value });
                }
            });
        }
        self.code.emit_move(dst, array);
    }

    /// Returns the value of a string literal as a property name, unless it is an array index.
    pub(super) fn get_literal_name(&self, id: ExprId) -> Option<Text> {
        let ExprKind::String(raw) = self.tree[id].kind else { return None };
        Some(decode_cooked_string(self.source_bytes(raw))).filter(|text| !is_array_index(text))
    }

    pub(super) fn get_key_name(&self, key: Key) -> Option<Text> {
        match key {
            Key::Name(name) | Key::Private(name) => Some(self.get_atom_text(name)),
            Key::Literal(literal) => self.get_literal_name(literal),
            Key::Computed(_) => None,
        }
    }

    /// Evaluates `key`, converting a computed one at once. Also returns the name that an anonymous function infers from
    /// it.
    pub(super) fn compile_key(&mut self, key: Key) -> (PropertyKey, InferredName) {
        match key {
            Key::Name(name) | Key::Private(name) => {
                (PropertyKey::Named(self.intern_name(name)), InferredName::Atom(name))
            }
            _ if let Some(name) = self.get_key_name(key) => {
                (PropertyKey::Named(self.code.add_string_constant(name.clone())), InferredName::Text(name))
            }
            Key::Literal(expression) | Key::Computed(expression) => {
                let dst = self.allocate_temporary();
                let src = self.compile_value_with_hint(expression, Some(dst));
                self.emit_at(self.tree[expression].start, Instruction::ToPropertyKey { dst, src });
                (PropertyKey::Register(dst), InferredName::Key(dst))
            }
        }
    }

    pub(super) fn uses_home_object(&self, function: FunctionIndex) -> bool {
        self.template.preparse_data[function].uses_home_object
    }

    pub(super) fn compile_object_literal(&mut self, dst: Reg, properties: List<Property>, start: u32) {
        const HOME: ScopeSlot = ScopeSlot(0);
        let properties = &self.tree[properties];
        let needs_home =
            properties.iter().any(|it| matches!(*it, Property::Method(.., method) if self.uses_home_object(method)));
        let home = needs_home.then(|| self.create_auxiliary_environment(start, &[(Atom::HOME_OBJECT, Some(HOME))], 1));

        let mut keys = Vec::new();
        for property in properties.iter().take(self.register_budget()) {
            let (Property::Value(key, _) | Property::Method(MethodKind::Method, key, _)) = *property else { break };
            match self.get_key_name(key) {
                Some(name) if !name.is("__proto__") && !keys.contains(&name) => keys.push(name),
                _ => break,
            }
        }
        let cloned = if let [Property::Spread(source), ..] = *properties { Some(source) } else { None };
        let (first, rest) = properties.split_at(keys.len() + usize::from(cloned.is_some()));
        let object = if rest.is_empty() { dst } else { self.get_scratch_register(dst) };
        self.with_register_scope(|this| {
            if let Some(source) = cloned {
                return runtime!(this, object = CloneObject(this.compile_value(source)));
            }
            let values = this.code.allocate_registers(first.len());
            for ((dst, property), key) in values.iter().zip(first).zip(&keys) {
                match *property {
                    Property::Value(_, value) if this.is_anonymous_function(value) => {
                        this.compile_named_into(value, dst, InferredName::Text(key.clone()))
                    }
                    Property::Value(_, value) => this.compile_into(value, dst),
                    Property::Method(kind, _, function) => {
                        this.compile_method(dst, kind, function, InferredName::Text(key.clone()), home.as_ref())
                    }
                    _ => {}
                }
            }
            let keys = this.code.add_constant(Constant::Keys(keys.into()));
            this.emit(Instruction::NewObject { dst: object, values, keys });
        });
        if let Some(home) = &home {
            self.store_slot(Slot::fixed(home.register, HOME), object);
        }
        for &property in rest {
            self.with_register_scope(|this| this.add_property(object, property, home.as_ref()));
        }
        self.code.emit_move(dst, object);
    }

    fn add_property(&mut self, object: Reg, property: Property, home: Option<&Environment>) {
        match property {
            Property::Value(key, value) => {
                let (key, name) = self.compile_key(key);
                let value = self.compile_named_value(value, name, None);
                self.emit_set_property(object, key, value, StoreMode::Define);
            }
            Property::Prototype(prototype) => {
                runtime!(self, SetLiteralPrototype(object, self.compile_value(prototype)))
            }
            Property::Spread(source) => {
                runtime!(self, CopyDataProperties(object, self.compile_value(source), Literal::Undefined))
            }
            Property::Method(kind, key, function) => self.define_method(object, kind, key, function, home, true),
        }
    }

    pub(super) fn define_method(
        &mut self,
        object: Reg,
        kind: MethodKind,
        key: Key,
        function: FunctionIndex,
        home: Option<&Environment>,
        enumerable: bool,
    ) {
        let ((key, name), closure) = (self.compile_key(key), self.allocate_temporary());
        self.compile_method(closure, kind, function, name, home);
        let argument = match key {
            PropertyKey::Named(name) => super::Argument::from(name),
            PropertyKey::Register(key) => key.into(),
        };
        match kind {
            MethodKind::Method if enumerable => self.emit_set_property(object, key, closure, StoreMode::Define),
            MethodKind::Method => runtime!(self, DefineMethod(object, argument, closure)),
            MethodKind::Getter => runtime!(self, DefineGetter(object, argument, closure, enumerable)),
            MethodKind::Setter => runtime!(self, DefineSetter(object, argument, closure, enumerable)),
        }
    }
}
