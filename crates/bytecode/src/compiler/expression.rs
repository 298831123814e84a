//! Expressions: evaluation into a given register, into any register or for effect; and the operators.

use propfan_syntax::{Atom, BinaryOperator, Expr, ExprId, ExprKind, LogicalOperator, UnaryOperator};
use smallvec::SmallVec;

use super::assembler::Label;
use super::condition::get_comparison;
use super::function::InferredName;
use super::pattern::PatternMode;
use super::reference::{Reference, ReferenceKind};
use super::scope::Location;
use super::{Compiler, runtime};
use crate::{Instruction, Literal, Reg, Span, TypeTest};

impl Compiler<'_> {
    /// Evaluates into any register, which may be a variable's. The result is valid only until more code runs.
    pub(super) fn compile_value(&mut self, id: ExprId) -> Reg {
        self.compile_value_with_hint(id, None)
    }

    /// Like `compile_value`, but uses `dst_hint` if the value needs a register of its own.
    pub(super) fn compile_value_with_hint(&mut self, id: ExprId, dst_hint: Option<Reg>) -> Reg {
        let Expr { kind, position, .. } = self.tree[id];
        match kind {
            ExprKind::Identifier(name) => {
                if let Some((binding, _)) = self.lookup_local(name)
                    && matches!(binding.location, Location::Register(_))
                    && self.resolve_name(name).1.is_empty()
                {
                    self.code.position = position;
                    return self.get_checked_register(binding).unwrap_or(self.undefined);
                }
            }
            ExprKind::This
                if let Some((binding, _)) = self.lookup_local(Atom::THIS)
                    && let Location::Register(_) = binding.location =>
            {
                self.code.position = position;
                return self.load_implicit_variable(Atom::THIS);
            }
            ExprKind::Assign { target, .. }
            | ExprKind::BinaryAssign(_, target, _)
            | ExprKind::Update { prefix: true, target, .. } => {
                if let Some(register) = self.get_variable_register(target) {
                    self.compile_for_effect(id);
                    return register;
                }
            }
            _ => {}
        }
        let dst = dst_hint.unwrap_or_else(|| self.allocate_temporary());
        self.compile_into(id, dst);
        dst
    }

    /// If `id` is a variable in a register that can be read and assigned without any check, returns that register.
    pub(super) fn get_variable_register(&mut self, id: ExprId) -> Option<Reg> {
        let ExprKind::Identifier(name) = self.tree[id].kind else { return None };
        self.lookup_local(name)?;
        let (binding, objects) = self.resolve_name(name);
        if objects.is_empty() {
            Reference { kind: ReferenceKind::Variable(binding), position: 0 }.writable_register()
        } else {
            None
        }
    }

    /// Evaluates into a register that stays valid while the expressions before `until` run.
    pub(super) fn compile_operand(&mut self, id: ExprId, until: ExprId) -> Reg {
        self.compile_operand_with_hint(id, until, None)
    }

    pub(super) fn compile_operand_with_hint(&mut self, id: ExprId, until: ExprId, dst_hint: Option<Reg>) -> Reg {
        let register = self.compile_value_with_hint(id, dst_hint);
        self.copy_if_assigned(register, id, until, dst_hint)
    }

    /// Copies `register` if it is a variable that an expression between `after` and `until` may assign.
    fn copy_if_assigned(&mut self, register: Reg, after: ExprId, until: ExprId, dst_hint: Option<Reg>) -> Reg {
        if !self.scopes.assigned_variable_in(register).is_some_and(|name| self.tree.may_assign(name, after, until)) {
            return register;
        }
        let copy = dst_hint.unwrap_or_else(|| self.allocate_temporary());
        self.code.emit_move(copy, register);
        copy
    }

    /// Returns `dst` if it is a temporary, which intermediate results may overwrite.
    pub(super) fn as_temporary(&self, dst: Reg) -> Option<Reg> {
        (dst.0 >= self.first_temporary).then_some(dst)
    }

    /// Evaluates into a new register.
    pub(super) fn compile_into_temporary(&mut self, id: ExprId) -> Reg {
        let dst = self.allocate_temporary();
        self.compile_into(id, dst);
        dst
    }

    /// Compiles a chain of conditionals in a loop, with `compile_result` for each of the possible results.
    fn compile_conditional(&mut self, mut id: ExprId, compile_result: impl Fn(&mut Self, ExprId)) {
        let done = self.code.new_label();
        while let ExprKind::Conditional { test, consequent, alternate } = self.tree[id].kind {
            self.compile_guarded(test, done, |this| compile_result(this, consequent));
            id = alternate;
        }
        compile_result(self, id);
        self.code.bind_label(done);
    }

    /// Evaluates for the side effects only.
    pub(super) fn compile_for_effect(&mut self, id: ExprId) {
        if self.should_abort() {
            return;
        }
        let top = self.code.next_register;
        match self.tree[id].kind {
            ExprKind::Number(_) | ExprKind::String(_) | ExprKind::Boolean(_) | ExprKind::Null => {}
            ExprKind::Assign { target, value } => self.compile_assignment(id, target, value, None),
            ExprKind::BinaryAssign(operator, target, value) => {
                self.compile_compound_assignment(id, operator, target, value, None)
            }
            ExprKind::Update { increment, target, .. } => self.compile_update(id, increment, true, target, None),
            ExprKind::Sequence(items) => self.tree[items].iter().for_each(|&item| self.compile_for_effect(item)),
            ExprKind::Unary(UnaryOperator::Void | UnaryOperator::Not, operand) => self.compile_for_effect(operand),
            ExprKind::Logical(operator @ (LogicalOperator::And | LogicalOperator::Or), left, right) => {
                let done = self.code.new_label();
                self.compile_branch(left, operator == LogicalOperator::Or, done);
                self.compile_for_effect(right);
                self.code.bind_label(done);
            }
            ExprKind::Conditional { .. } => self.compile_conditional(id, Self::compile_for_effect),
            _ => _ = self.compile_value(id),
        }
        self.code.next_register = top;
    }

    /// Evaluates into `dst`, which is a variable or a register that the expression does not read.
    pub(super) fn compile_into(&mut self, id: ExprId, dst: Reg) {
        if self.should_abort() {
            return;
        }
        let (top, Expr { kind, position, .. }) = (self.code.next_register, self.tree[id]);
        match kind {
            ExprKind::Number(number) => self.code.load_number(dst, number),
            ExprKind::String(raw) | ExprKind::TemplateText { raw, .. } => self.compile_string_literal(dst, raw),
            ExprKind::BigInt(digits) => self.compile_bigint_literal(dst, digits),
            ExprKind::RegExp { pattern, flags_end } => self.compile_regexp_literal(dst, pattern, flags_end),
            ExprKind::Boolean(value) => self.load_argument(dst, value.into()),
            ExprKind::Null => self.code.load_literal(dst, Literal::Null),
            ExprKind::Hole => self.code.load_literal(dst, Literal::Hole),
            ExprKind::Template(parts) => self.compile_template_literal(dst, parts),
            ExprKind::Array(elements) => self.compile_array_literal(dst, elements),
            ExprKind::Object(properties) => self.compile_object_literal(dst, properties, self.tree[id].start),
            ExprKind::Function { .. } | ExprKind::Class(_) => self.compile_named_into(id, dst, InferredName::None),
            ExprKind::Identifier(_)
            | ExprKind::Member { .. }
            | ExprKind::Index { .. }
            | ExprKind::PrivateMember { .. } => {
                let reference = self.compile_reference_with_hint(id, id, self.as_temporary(dst));
                self.load_reference(dst, reference);
            }
            ExprKind::This | ExprKind::NewTarget => {
                self.code.position = position;
                let value = self.load_implicit_variable(if matches!(kind, ExprKind::This) {
                    Atom::THIS
                } else {
                    Atom::NEW_TARGET
                });
                self.code.emit_move(dst, value);
            }
            ExprKind::ImportMeta => runtime!(self, dst = ImportMeta(self.load_implicit_variable(Atom::MODULE))),
            ExprKind::Import { specifier, options } => {
                let specifier = self.compile_operand(specifier, id);
                let options = options.map_or(self.undefined, |options| self.compile_value(options));
                self.code.position = position;
                runtime!(self, dst = DynamicImport(Reg::CALLEE, specifier, options));
            }
            ExprKind::Unary(operator, operand) => self.compile_unary(dst, operator, operand, position),
            ExprKind::Update { increment, prefix, target } => {
                self.compile_update(id, increment, prefix, target, Some(dst))
            }
            ExprKind::Binary(..) => self.compile_binary(dst, id),
            ExprKind::Logical(..) => self.compile_logical(dst, id),
            ExprKind::PrivateIn(name, object) => {
                let (object, name) = (self.compile_value(object), self.resolve_name(name).0);
                self.code.position = position;
                runtime!(self, dst = HasPrivate(object, self.load_private_key(name)));
            }
            ExprKind::Conditional { .. } => self.compile_conditional(id, |this, branch| this.compile_into(branch, dst)),
            ExprKind::Assign { target, value } => self.compile_assignment(id, target, value, Some(dst)),
            ExprKind::BinaryAssign(operator, target, value) => {
                self.compile_compound_assignment(id, operator, target, value, Some(dst))
            }
            ExprKind::LogicalAssign(operator, target, value) => {
                self.compile_logical_assignment(id, operator, target, value, dst)
            }
            ExprKind::Sequence(items) => {
                if let Some((&last, others)) = self.tree[items].split_last() {
                    others.iter().for_each(|&item| self.compile_for_effect(item));
                    self.compile_into(last, dst);
                }
            }
            ExprKind::Call { callee, arguments } => self.compile_call(dst, id, callee, arguments),
            ExprKind::New { callee, arguments } => self.compile_construct(dst, id, callee, arguments),
            ExprKind::TaggedTemplate { tag, parts } => self.compile_tagged_template(dst, id, tag, parts),
            ExprKind::Intrinsic { name, arguments } => self.compile_intrinsic(dst, id, name, arguments),
            ExprKind::OptionalChain(chain) => {
                self.compile_optional_chain(
                    |this| this.compile_into(chain, dst),
                    |this| this.code.load_literal(dst, Literal::Undefined),
                );
            }
            ExprKind::Optional(operand) => {
                let value = self.compile_value_with_hint(operand, self.as_temporary(dst));
                self.exit_chain_if_nullish(value);
                self.code.emit_move(dst, value);
            }
            ExprKind::Yield(operand) => self.compile_yield_expression(dst, operand, position),
            ExprKind::YieldStar(operand) => self.compile_yield_star(dst, operand),
            ExprKind::Await(operand) => {
                let value = self.compile_value(operand);
                self.code.position = position;
                self.emit_await(dst, value);
            }
            ExprKind::Super | ExprKind::Spread(_) => {
                unreachable!("the parser puts these only where their parent reads them")
            }
        }
        self.code.next_register = top;
    }

    /// Whether the expression is statically known to yield a primitive.
    pub(super) fn is_primitive(&self, id: ExprId) -> bool {
        use ExprKind::*;
        matches!(
            self.tree[id].kind,
            Number(_) | String(_) | Template(_) | Unary(..) | Update { .. } | Binary(..) | BinaryAssign(..)
        )
    }

    pub(super) fn compile_optional_chain(&mut self, chain: impl FnOnce(&mut Self), on_nullish: impl FnOnce(&mut Self)) {
        let (exit, done) = (self.code.new_label(), self.code.new_label());
        let outer = self.optional_chain_exit.replace(exit);
        chain(self);
        self.optional_chain_exit = outer;
        self.code.emit_jump(done);
        self.code.bind_label(exit);
        on_nullish(self);
        self.code.bind_label(done);
    }

    pub(super) fn exit_chain_if_nullish(&mut self, value: Reg) {
        if let Some(exit) = self.optional_chain_exit {
            self.code.emit_jump_if_test(value, TypeTest::Nullish, true, exit);
        }
    }

    fn compile_unary(&mut self, dst: Reg, operator: UnaryOperator, operand: ExprId, position: u32) {
        let instruction: fn(Reg, Reg) -> Instruction = match (operator, self.tree[operand].kind) {
            (UnaryOperator::Negate, ExprKind::Number(number)) => return self.code.load_number(dst, -number),
            // Minifiers write `!0` and `!1`.
            (UnaryOperator::Not, ExprKind::Number(number)) => return self.load_argument(dst, (number == 0.0).into()),
            (UnaryOperator::Delete, _) => return self.compile_delete(dst, operand),
            (UnaryOperator::Void, _) => {
                self.compile_for_effect(operand);
                return self.code.load_literal(dst, Literal::Undefined);
            }
            (UnaryOperator::TypeOf, _) => {
                let src = self.compile_typeof_operand(operand);
                return self.emit(Instruction::TypeOf { dst, src });
            }
            (UnaryOperator::Not, _) => |dst, src| Instruction::Not { dst, src },
            (UnaryOperator::Negate, _) => |dst, src| Instruction::Negate { dst, src },
            (UnaryOperator::Plus, _) => |dst, src| Instruction::ToNumber { dst, src },
            (UnaryOperator::BitNot, _) => |dst, src| Instruction::BitNot { dst, src },
        };
        let src = self.compile_value_with_hint(operand, self.as_temporary(dst));
        self.emit_at(position, instruction(dst, src));
    }

    /// Like `compile_value`, but an undeclared variable is undefined.
    pub(super) fn compile_typeof_operand(&mut self, operand: ExprId) -> Reg {
        match self.tree[operand].kind {
            ExprKind::Identifier(name) if self.lookup_local(name).is_none() => {
                let (dst, reference) = (self.allocate_temporary(), self.compile_reference(operand, operand));
                self.load_reference_or_undefined(dst, reference, true);
                dst
            }
            _ => self.compile_value(operand),
        }
    }

    fn compile_delete(&mut self, dst: Reg, operand: ExprId) {
        let delete_binding = |this: &mut Self, binding: super::scope::Binding| match binding.location {
            Location::Global => runtime!(this, dst = DeleteGlobal(this.intern_name(binding.name))),
            _ => this.code.load_literal(dst, Literal::False),
        };
        let Reference { kind, position } = match self.tree[operand].kind {
            ExprKind::OptionalChain(chain) => {
                return self.compile_optional_chain(
                    |this| this.compile_delete(dst, chain),
                    |this| this.code.load_literal(dst, Literal::True),
                );
            }
            ExprKind::Identifier(_) | ExprKind::Member { .. } | ExprKind::Index { .. } => {
                self.compile_reference(operand, operand)
            }
            _ => {
                self.compile_for_effect(operand);
                return self.code.load_literal(dst, Literal::True);
            }
        };
        self.code.position = position;
        match kind {
            ReferenceKind::Variable(binding) => delete_binding(self, binding),
            ReferenceKind::Dynamic { object, fallback, .. } => {
                let name = self.intern_name(fallback.name);
                let key = self.load_consecutive(&[name.into()]).first;
                let delete = Instruction::Delete { dst, object, key, strict: false };
                self.emit_if_defined(object, |this| this.emit(delete), |this| delete_binding(this, fallback));
            }
            ReferenceKind::Property { object, key } => {
                let key = self.load_key(key);
                self.emit(Instruction::Delete { dst, object, key, strict: self.is_strict() });
            }
            ReferenceKind::Super { .. } | ReferenceKind::Private { .. } => {
                self.throw_reference_error("Unsupported reference to 'super'")
            }
        }
    }

    /// A chain such as `a + b + c` is left-deep and can be very long, so it is compiled without recursion.
    fn compile_binary(&mut self, dst: Reg, id: ExprId) {
        if let Some((value, test, expect)) = self.try_compile_type_test(id) {
            return self.emit(Instruction::Test { dst, value, test, expect });
        }
        let mut chain = SmallVec::<[(ExprId, BinaryOperator, ExprId); 4]>::new();
        let mut first = id;
        while let ExprKind::Binary(operator, left, right) = self.tree[first].kind
            && (first == id || get_comparison(operator).is_none())
        {
            chain.push((first, operator, right));
            first = left;
        }
        let partial = if chain.len() > 1 { Some(self.get_scratch_register(dst)) } else { self.as_temporary(dst) };
        let mut lhs = self.compile_operand_with_hint(first, chain[chain.len() - 1].0, partial);
        for &(node, operator, right) in chain.iter().rev() {
            let result = if node == id { dst } else { partial.unwrap_or(dst) };
            self.with_register_scope(|this| {
                let rhs = this.compile_value_with_hint(right, partial.filter(|&it| it != lhs));
                this.emit_at(this.tree[node].position, create_binary_instruction(operator, result, lhs, rhs));
            });
            lhs = result;
        }
    }

    /// Returns the operands of a chain of one logical `operator`, from left to right.
    pub(super) fn collect_logical_operands(&self, operator: LogicalOperator, mut id: ExprId) -> SmallVec<[ExprId; 4]> {
        let mut operands = SmallVec::new();
        while let ExprKind::Logical(inner, left, right) = self.tree[id].kind
            && inner == operator
        {
            operands.push(right);
            id = left;
        }
        operands.push(id);
        operands.reverse();
        operands
    }

    fn compile_logical(&mut self, dst: Reg, id: ExprId) {
        let ExprKind::Logical(operator, ..) = self.tree[id].kind else { return };
        let (result, done) = (self.get_scratch_register(dst), self.code.new_label());
        for (index, operand) in self.collect_logical_operands(operator, id).into_iter().enumerate() {
            if index > 0 {
                self.emit_short_circuit(operator, result, done);
            }
            self.compile_into(operand, result);
        }
        self.code.bind_label(done);
        self.code.emit_move(dst, result);
    }

    fn emit_short_circuit(&mut self, operator: LogicalOperator, left: Reg, done: Label) {
        match operator {
            LogicalOperator::Coalesce => self.code.emit_jump_if_test(left, TypeTest::Nullish, false, done),
            _ => self.code.emit_jump_if(left, operator == LogicalOperator::Or, done),
        }
    }

    /// Returns the span of an identifier, or of a short expression that ends in a property name.
    pub(super) fn get_property_path(&self, id: ExprId) -> Option<Span> {
        const MAX_LENGTH: u32 = 80;
        let Expr { kind: ExprKind::Identifier(name) | ExprKind::Member { name, .. }, start, position, .. } =
            self.tree[id]
        else {
            return None;
        };
        (position - start < MAX_LENGTH)
            .then(|| Span { start, end: position + self.parsed.atoms.bytes(name).len() as u32 })
    }

    /// The name that an anonymous function gets from being assigned to `target`.
    pub(super) fn infer_name(&self, target: ExprId) -> InferredName {
        match self.tree[target] {
            Expr { kind: ExprKind::Identifier(name), parenthesized: false, .. } => InferredName::Atom(name),
            _ => self.get_property_path(target).map_or(InferredName::None, InferredName::Path),
        }
    }

    fn compile_assignment(&mut self, id: ExprId, target: ExprId, value: ExprId, dst: Option<Reg>) {
        let result = if matches!(self.tree[target].kind, ExprKind::Array(_) | ExprKind::Object(_)) {
            let source = self.compile_into_temporary(value);
            self.compile_destructuring(target, source, PatternMode::Assign);
            source
        } else {
            let reference = self.compile_reference(target, id);
            self.compile_assignment_to(
                reference,
                value,
                self.infer_name(target),
                dst.and_then(|dst| self.as_temporary(dst)),
            )
        };
        if let Some(dst) = dst {
            self.code.emit_move(dst, result);
        }
    }

    /// Evaluates `value`, stores it to `reference`, and returns the register that holds it.
    pub(super) fn compile_assignment_to(
        &mut self,
        reference: Reference,
        value: ExprId,
        name: InferredName,
        dst_hint: Option<Reg>,
    ) -> Reg {
        if let Some(register) = reference.writable_register() {
            self.compile_named_into(value, register, name);
            return register;
        }
        let result = self.compile_named_value(value, name, dst_hint);
        self.store_reference(reference, result);
        result
    }

    fn compile_compound_assignment(
        &mut self,
        id: ExprId,
        operator: BinaryOperator,
        target: ExprId,
        value: ExprId,
        dst: Option<Reg>,
    ) {
        let reference = self.compile_reference_for_update(target, id);
        let (lhs, result) = match reference.writable_register() {
            Some(register) => (self.copy_if_assigned(register, target, id, None), register),
            None => {
                let old = self.allocate_temporary();
                self.load_reference(old, reference);
                (old, old)
            }
        };
        let rhs = self.compile_value(value);
        self.emit_at(self.tree[id].position, create_binary_instruction(operator, result, lhs, rhs));
        self.store_reference(reference, result);
        if let Some(dst) = dst {
            self.code.emit_move(dst, result);
        }
    }

    fn compile_logical_assignment(
        &mut self,
        id: ExprId,
        operator: LogicalOperator,
        target: ExprId,
        value: ExprId,
        dst: Reg,
    ) {
        let (result, done) = (self.get_scratch_register(dst), self.code.new_label());
        let reference = self.compile_reference_for_update(target, id);
        self.load_reference(result, reference);
        self.emit_short_circuit(operator, result, done);
        self.compile_named_into(value, result, self.infer_name(target));
        self.store_reference(reference, result);
        self.code.bind_label(done);
        self.code.emit_move(dst, result);
    }

    fn compile_update(&mut self, id: ExprId, increment: bool, prefix: bool, target: ExprId, dst: Option<Reg>) {
        let reference = self.compile_reference_for_update(target, id);
        let new = reference.writable_register().unwrap_or_else(|| self.allocate_temporary());
        self.load_reference(new, reference);
        let mut old = new;
        if let Some(dst) = dst
            && !prefix
        {
            old = self.get_scratch_register(dst);
            self.emit(Instruction::ToNumeric { dst: old, src: new });
        }
        self.emit(if increment {
            Instruction::Increment { dst: new, src: old }
        } else {
            Instruction::Decrement { dst: new, src: old }
        });
        self.store_reference(reference, new);
        if let Some(dst) = dst {
            self.code.emit_move(dst, old);
        }
    }
}

fn create_binary_instruction(operator: BinaryOperator, dst: Reg, lhs: Reg, rhs: Reg) -> Instruction {
    macro_rules! same_name {
        ($($name:ident)*) => {
            match operator {
                $(BinaryOperator::$name => Instruction::$name { dst, lhs, rhs },)*
                BinaryOperator::In => Instruction::In { dst, key: lhs, object: rhs },
                BinaryOperator::InstanceOf => Instruction::InstanceOf { dst, value: lhs, constructor: rhs },
                _ => {
                    let (comparison, expect) = get_comparison(operator).expect("every other operator compares");
                    Instruction::Compare { dst, lhs, rhs, comparison, expect }
                }
            }
        };
    }
    same_name!(Add Subtract Multiply Divide Remainder Power BitAnd BitOr BitXor ShiftLeft ShiftRight ShiftRightUnsigned)
}
