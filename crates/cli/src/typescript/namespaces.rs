//! Rejects the uses of namespaces that oxc would translate incorrectly.
//!
//! In TypeScript, an export is a property of its namespace, and is in scope in all of the namespace's blocks. oxc makes
//! it a variable of one block, and copies that to the property once. The two differ if the export is mutable, if
//! another block refers to it, or if another block extends an enum.

use std::collections::HashMap;

use oxc_ast::ast::{
    BindingIdentifier, Declaration, IdentifierReference, Program, Statement, TSNamespaceDeclaration,
    TSNamespaceDeclarationBody,
};
use oxc_ast_visit::{Visit, walk};
use oxc_diagnostics::{Diagnostics, OxcDiagnostic};
use oxc_semantic::{ScopeId, Scoping, SymbolId};
use oxc_span::Span;

/// Returns an error for each unsupported use of a namespace in `program`.
pub fn check_namespaces(program: &Program, scoping: &Scoping) -> Diagnostics {
    let mut checker = Checker {
        scoping,
        exports: HashMap::new(),
        namespaces: HashMap::new(),
        open_blocks: Vec::new(),
        errors: Diagnostics::default(),
    };
    for declaration in program.body.iter().filter_map(|statement| declaration_of(statement)) {
        if let (Declaration::TSNamespaceDeclaration(block), _) = declaration {
            checker.collect_exports(block, Namespace(block.id.symbol_id()), false);
        }
    }
    checker.visit_program(program);
    checker.errors
}

/// A set of merged namespace blocks, identified by the symbol of the first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Namespace(SymbolId);

struct Checker<'s> {
    scoping: &'s Scoping,
    /// The first declaration of each exported value.
    exports: HashMap<(Namespace, &'s str), SymbolId>,
    /// The namespace that each block belongs to.
    namespaces: HashMap<ScopeId, Namespace>,
    open_blocks: Vec<(ScopeId, Namespace)>,
    errors: Diagnostics,
}

/// Returns the declaration in `statement`, and whether it is exported.
fn declaration_of<'r, 'a>(statement: &'r Statement<'a>) -> Option<(&'r Declaration<'a>, bool)> {
    match statement {
        Statement::ExportDeclaration(export) => Some((&export.declaration, true)),
        _ => statement.as_declaration().map(|declaration| (declaration, false)),
    }
}

fn bindings_of<'r, 'a>(declaration: &'r Declaration<'a>) -> Vec<&'r BindingIdentifier<'a>> {
    match declaration {
        Declaration::VariableDeclaration(variables) => {
            variables.declarations.iter().flat_map(|variable| variable.id.get_binding_identifiers()).collect()
        }
        _ => Vec::from_iter(declaration.id()),
    }
}

impl Checker<'_> {
    /// Records the exports of `block`. Every declaration in an ambient block is exported.
    fn collect_exports(&mut self, block: &TSNamespaceDeclaration, namespace: Namespace, is_in_ambient: bool) {
        let is_ambient = is_in_ambient || block.declare;
        self.namespaces.insert(block.scope_id(), namespace);
        let statements = match &block.body {
            TSNamespaceDeclarationBody::TSModuleBlock(body) => &body.body,
            TSNamespaceDeclarationBody::TSNamespaceDeclaration(inner) => {
                let first = self.record_export(namespace, inner.id.symbol_id());
                return self.collect_exports(inner, Namespace(first), is_ambient);
            }
        };
        for (declaration, is_exported) in statements.iter().filter_map(declaration_of) {
            for binding in bindings_of(declaration) {
                let symbol = binding.symbol_id();
                let first = if is_exported || is_ambient { self.record_export(namespace, symbol) } else { symbol };
                match declaration {
                    Declaration::TSNamespaceDeclaration(inner) => {
                        self.collect_exports(inner, Namespace(first), is_ambient)
                    }
                    _ if is_ambient || !is_exported => {}
                    _ => self.check_export(declaration, binding, first),
                }
            }
        }
    }

    /// Records `symbol` as an export of `namespace`, and returns the first symbol that was exported under the same
    /// name.
    fn record_export(&mut self, namespace: Namespace, symbol: SymbolId) -> SymbolId {
        let flags = self.scoping.symbol_flags(symbol);
        if !flags.is_value() && !flags.is_import() {
            return symbol;
        }
        *self.exports.entry((namespace, self.scoping.symbol_name(symbol))).or_insert(symbol)
    }

    fn check_export(&mut self, declaration: &Declaration, binding: &BindingIdentifier, first: SymbolId) {
        let (name, symbol) = (binding.name, binding.symbol_id());
        let is_used = || self.scoping.get_resolved_references(symbol).any(|reference| reference.is_value());
        let is_assigned_again =
            || self.scoping.symbol_redeclarations(symbol).iter().filter(|it| it.flags.is_variable()).nth(1).is_some();
        let construct = match declaration {
            _ if declaration.declare() && is_used() => format!("A namespace that uses its `export declare` of {name}"),
            Declaration::VariableDeclaration(it) if !it.kind.is_const() && (is_used() || is_assigned_again()) => {
                format!("A namespace that uses its `export {} {name}`", it.kind.as_str())
            }
            Declaration::TSEnumDeclaration(it) if !it.declare && first != symbol => {
                format!("Merging the enum {name} across blocks of a namespace")
            }
            _ => return,
        };
        self.report_error(format!("{construct} is not supported"), binding.span);
    }

    fn report_error(&mut self, message: String, span: Span) {
        self.errors.push(OxcDiagnostic::error(message).with_label(span));
    }

    /// Returns the namespace whose export `name` refers to in TypeScript, if oxc resolves `name` to an outer scope
    /// instead.
    fn find_missed_exporter(&self, name: &IdentifierReference) -> Option<Namespace> {
        let reference = self.scoping.get_reference(name.reference_id.get()?);
        let declaring_scope = reference.symbol_id().map(|symbol| self.scoping.symbol_scope_id(symbol));
        // `declaring_scope` and every open block enclose `name`, and outer scopes have lower ids.
        let inner_blocks = self
            .open_blocks
            .iter()
            .rev()
            .take_while(|&&(block, _)| declaring_scope.is_none_or(|declaring_scope| declaring_scope < block));
        let mut namespaces = inner_blocks.map(|&(_, namespace)| namespace);
        namespaces.find(|&it| reference.is_value() && self.exports.contains_key(&(it, name.name.as_str())))
    }
}

impl<'a> Visit<'a> for Checker<'_> {
    fn visit_ts_namespace_declaration(&mut self, block: &TSNamespaceDeclaration<'a>) {
        if !block.declare
            && let Some(&namespace) = self.namespaces.get(&block.scope_id())
        {
            self.open_blocks.push((block.scope_id(), namespace));
            walk::walk_ts_namespace_declaration(self, block);
            self.open_blocks.pop();
        }
    }

    fn visit_identifier_reference(&mut self, identifier: &IdentifierReference<'a>) {
        if let Some(Namespace(symbol)) = self.find_missed_exporter(identifier) {
            let (name, namespace) = (identifier.name, self.scoping.symbol_name(symbol));
            let construct = "Using an export of another block of a namespace by its bare name";
            self.report_error(format!("{construct} is not supported: write {namespace}.{name}"), identifier.span);
        }
    }
}
