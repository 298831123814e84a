//! Calls, `new`, `super(...)`, tagged templates and direct `eval`.

use propfan_syntax::{Atom, ExprId, ExprKind, List, VariableKind, decode_cooked_string, decode_raw_string};

use super::reference::ReferenceKind;
use super::{Argument, Compiler, runtime};
use crate::{EvalSite, Instruction, Literal, Reg, Regs, Site, Span, TemplatePiece, TypeTest};

/// Longer lists of arguments are passed in an array.
const MAX_REGISTER_ARGUMENTS: usize = 1024;

#[derive(Clone, Copy)]
pub(super) enum Arguments {
    Registers(Regs),
    Array(Reg),
}

impl Compiler<'_> {
    pub(super) fn emit_call_with(&mut self, dst: Reg, callee: Reg, this: Reg, arguments: &[Argument]) {
        self.with_register_scope(|compiler| {
            let arguments = compiler.load_consecutive(arguments);
            compiler.emit(Instruction::Call { dst, callee, this, arguments });
        });
    }

    pub(super) fn emit_call(&mut self, dst: Reg, callee: Reg, this: Reg, arguments: Arguments) {
        self.emit(match arguments {
            Arguments::Registers(arguments) => Instruction::Call { dst, callee, this, arguments },
            Arguments::Array(arguments) => Instruction::CallSpread { dst, callee, this, arguments },
        });
    }

    pub(super) fn emit_construct(&mut self, dst: Reg, callee: Reg, new_target: Reg, arguments: Arguments) {
        self.emit(match arguments {
            Arguments::Registers(arguments) => Instruction::Construct { dst, callee, new_target, arguments },
            Arguments::Array(arguments) => Instruction::ConstructSpread { dst, callee, new_target, arguments },
        });
    }

    pub(super) fn compile_arguments(&mut self, list: &[ExprId]) -> Arguments {
        if list.len() > MAX_REGISTER_ARGUMENTS
            || list.iter().any(|&it| matches!(self.tree[it].kind, ExprKind::Spread(_)))
        {
            return Arguments::Array(self.compile_argument_array(list));
        }
        Arguments::Registers(self.compile_values(list))
    }

    fn compile_argument_array(&mut self, list: &[ExprId]) -> Reg {
        let (array, done) = (self.allocate_temporary(), self.code.new_label());
        // `f(...rest)` needs no copy, which lets the optimizer eliminate the array.
        if let [only] = *list
            && let ExprKind::Spread(operand) = self.tree[only].kind
            && self.unmodified_rest.is_some()
            && self.get_variable_register(operand) == self.unmodified_rest
        {
            self.compile_into(operand, array);
            self.code.emit_jump_if_fast_array(array, true, done);
        }
        self.with_register_scope(|this| this.build_array(array, list));
        self.code.bind_label(done);
        array
    }

    /// Evaluates `list` into consecutive registers. A single variable is used in its own register.
    pub(super) fn compile_values(&mut self, list: &[ExprId]) -> Regs {
        if let [only] = *list {
            return Regs { first: self.compile_value(only), count: 1 };
        }
        let registers = self.code.allocate_registers(list.len());
        registers.iter().zip(list).for_each(|(dst, &item)| self.compile_into(item, dst));
        registers
    }

    /// Evaluates `callee`, and returns the function and the receiver. Both stay valid until `call`.
    fn compile_callee(&mut self, callee: ExprId, call: ExprId, dst_hint: Option<Reg>) -> (Reg, Reg) {
        match self.tree[callee].kind {
            ExprKind::Identifier(name) if self.resolve_name(name).1.is_empty() => {
                (self.compile_operand_with_hint(callee, call, dst_hint), self.undefined)
            }
            ExprKind::Identifier(_)
            | ExprKind::Member { .. }
            | ExprKind::Index { .. }
            | ExprKind::PrivateMember { .. } => {
                let (reference, function) =
                    (self.compile_reference_with_hint(callee, call, dst_hint), self.allocate_temporary());
                self.load_reference(function, reference);
                let receiver = match reference.kind {
                    ReferenceKind::Property { object, .. } | ReferenceKind::Private { object, .. } => object,
                    ReferenceKind::Dynamic { receiver, .. } | ReferenceKind::Super { receiver, .. } => receiver,
                    ReferenceKind::Variable(_) => self.undefined,
                };
                (function, receiver)
            }
            ExprKind::Optional(inner) => {
                let (function, receiver) = self.compile_callee(inner, call, dst_hint);
                self.exit_chain_if_nullish(function);
                (function, receiver)
            }
            // `(a?.b)()` still has `a` as its `this`.
            ExprKind::OptionalChain(chain) => {
                let (function, receiver) = (self.allocate_temporary(), self.allocate_temporary());
                self.compile_optional_chain(
                    |this| {
                        let found = this.compile_callee(chain, call, None);
                        this.code.emit_move(function, found.0);
                        this.code.emit_move(receiver, found.1);
                    },
                    |this| {
                        this.code.load_literal(function, Literal::Undefined);
                        this.code.load_literal(receiver, Literal::Undefined);
                    },
                );
                (function, receiver)
            }
            _ => (self.compile_operand_with_hint(callee, call, dst_hint), self.undefined),
        }
    }

    /// Records the source position and callee text for errors thrown by the next instruction.
    fn record_call_site(&mut self, callee: ExprId, call: ExprId) {
        self.code.position = match self.tree[callee].kind {
            _ if matches!(self.tree[call].kind, ExprKind::New { .. }) => self.tree[call].start,
            ExprKind::Identifier(_) | ExprKind::Member { .. } | ExprKind::PrivateMember { .. } => {
                self.tree[callee].position
            }
            _ => self.tree[call].position,
        };
        let start = if self.tree[callee].parenthesized { self.tree[call].start } else { self.tree[callee].start };
        self.code.record_callee(Span { start, end: self.tree[call].position });
    }

    pub(super) fn compile_call(&mut self, dst: Reg, id: ExprId, callee: ExprId, list: List<ExprId>) {
        if matches!(self.tree[callee].kind, ExprKind::Super) {
            return self.compile_super_call(dst, id, callee, list);
        }
        let (function, receiver) = self.compile_callee(callee, id, self.as_temporary(dst));
        if matches!(self.tree[callee].kind, ExprKind::Identifier(Atom::EVAL)) {
            let (arguments, environment) =
                (self.compile_argument_array(&self.tree[list]), self.get_environment(self.tree[id].start));
            let site = self.add_site(Site::Eval(EvalSite { chain: environment.chain, context: self.context }));
            self.code.position = self.tree[id].start;
            return runtime!(
                self,
                dst = CallPossiblyEval(Reg::CALLEE, site, environment.register, function, receiver, arguments)
            );
        }
        let arguments = self.compile_arguments(&self.tree[list]);
        self.record_call_site(callee, id);
        self.emit_call(dst, function, receiver, arguments);
    }

    pub(super) fn compile_construct(&mut self, dst: Reg, id: ExprId, callee: ExprId, list: List<ExprId>) {
        let constructor = self.compile_operand_with_hint(callee, id, self.as_temporary(dst));
        let arguments = self.compile_arguments(&self.tree[list]);
        self.record_call_site(callee, id);
        self.emit_construct(dst, constructor, constructor, arguments);
    }

    fn compile_super_call(&mut self, dst: Reg, id: ExprId, callee: ExprId, list: List<ExprId>) {
        let (object, parent) = (self.get_scratch_register(dst), self.allocate_temporary());
        let (new_target, constructor) =
            (self.load_implicit_variable(Atom::NEW_TARGET), self.load_implicit_variable(Atom::CALLEE));
        runtime!(self, parent = GetPrototypeOf(constructor));
        let arguments = self.compile_arguments(&self.tree[list]);
        self.record_call_site(callee, id);
        self.emit_construct(object, parent, new_target, arguments);

        let this = self.resolve_name(Atom::THIS).0;
        self.load_unchecked(parent, this.location);
        self.emit_if_test(parent, TypeTest::Hole, false, |it| {
            it.throw_reference_error("Super constructor may only be called once")
        });
        self.store_unchecked(this, object);
        self.define_fields(object);
        self.code.emit_move(dst, object);
    }

    /// Runs the field initializers of the enclosing constructor's class, if it has any.
    pub(super) fn define_fields(&mut self, object: Reg) {
        if self.resolve_name(Atom::FIELDS).0.kind == VariableKind::Implicit {
            self.with_register_scope(|this| {
                let initializer = this.load_implicit_variable(Atom::FIELDS);
                this.emit_call_with(initializer, initializer, object, &[]);
            });
        }
    }

    pub(super) fn compile_tagged_template(&mut self, dst: Reg, id: ExprId, tag: ExprId, parts: List<ExprId>) {
        let (function, receiver) = self.compile_callee(tag, id, None);
        let pieces = self.tree[parts].iter().filter_map(|&part| match self.tree[part].kind {
            ExprKind::TemplateText { raw, valid } => {
                let raw = self.source_bytes(raw);
                Some(TemplatePiece { cooked: valid.then(|| decode_cooked_string(raw)), raw: decode_raw_string(raw) })
            }
            _ => None,
        });
        let site = Site::Template(pieces.collect());
        let (site, arguments) = (self.add_site(site), self.code.allocate_registers(parts.len() / 2 + 1));
        let strings = arguments.first;
        runtime!(self, strings = GetTemplateObject(Reg::CALLEE, site));
        for (dst, &substitution) in arguments.iter().skip(1).zip(self.tree[parts].iter().skip(1).step_by(2)) {
            self.compile_into(substitution, dst);
        }
        self.record_call_site(tag, id);
        self.emit(Instruction::Call { dst, callee: function, this: receiver, arguments });
    }
}
