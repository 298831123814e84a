//! Fixes the reverse mappings of enums. Only numeric members map back to their names, but oxc treats every value that
//! it cannot fold as a number, including an imported string. This pass adds a run-time type test for those values.

use oxc_allocator::{Allocator, CloneIn, TakeIn};
use oxc_ast::ast::{AssignmentTarget, BinaryOperator, Expression, LogicalOperator, Program, UnaryOperator};
use oxc_ast::builder::AstBuilder;
use oxc_ast_visit::{VisitMut, walk_mut};
use oxc_span::SPAN;

/// Rewrites each `E[E.A = x] = "A"` that oxc generated to `typeof (E.A = x) === "string" || (E[E.A] = "A")`.
pub fn guard_reverse_mappings<'a>(program: &mut Program<'a>, allocator: &'a Allocator) {
    ReverseMappingGuard(allocator).visit_program(program);
}

struct ReverseMappingGuard<'a>(&'a Allocator);

impl<'a> VisitMut<'a> for ReverseMappingGuard<'a> {
    fn visit_expression(&mut self, expression: &mut Expression<'a>) {
        walk_mut::walk_expression(self, expression);
        let Expression::AssignmentExpression(reverse) = expression else { return };
        let span = reverse.span;
        let AssignmentTarget::ComputedMemberExpression(entry) = &mut reverse.left else { return };
        let Expression::AssignmentExpression(forward) = &entry.expression else { return };
        let AssignmentTarget::ComputedMemberExpression(member) = &forward.left else { return };
        // Both generated assignments have the span of the enum member; two assignments in the source cannot share a
        // span.
        if forward.span != span || forward.right.is_number_literal() {
            return;
        }
        let ast = &AstBuilder::new(self.0);
        let member = Expression::ComputedMemberExpression(member.clone_in(self.0));
        let forward = std::mem::replace(&mut entry.expression, member);
        let kind = Expression::new_unary_expression(SPAN, UnaryOperator::Typeof, forward, ast);
        let string = Expression::new_string_literal(SPAN, "string", None, ast);
        let is_string = Expression::new_binary_expression(SPAN, kind, BinaryOperator::StrictEquality, string, ast);
        let reverse = expression.take_in(ast);
        *expression = Expression::new_logical_expression(span, is_string, LogicalOperator::Or, reverse, ast);
    }
}
